"""What is said to a model, and what is made of its reply. Nothing here calls one."""
