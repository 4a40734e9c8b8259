"""Values, and what computes, stores and hides them. It knows nothing of graphs."""
