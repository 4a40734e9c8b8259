"""The pages for people. Each module gives the routes of one part."""
