"""What each role does on a visit, and which way the run goes from there."""
