"""Where a run goes on: in this process, in a LangGraph app, on Temporal, or in a replay."""
