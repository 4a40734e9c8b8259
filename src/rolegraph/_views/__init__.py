"""What people look at. Each view renders a `Graph` or a `RunHistory`."""
