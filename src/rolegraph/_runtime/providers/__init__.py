"""What providers demand of a request, and how each says that a reply is whole.

All of it happens on the way out and in. The journal holds the conversation as the engine wrote
it, so a run can go on with another provider. No client is imported unless it is in use.
"""
