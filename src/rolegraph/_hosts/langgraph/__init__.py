"""A graph as a LangGraph graph, to be driven from here or embedded in an app."""
