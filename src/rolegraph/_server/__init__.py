"""The HTTP service: routes for programs, pages for people, and the work behind both."""
