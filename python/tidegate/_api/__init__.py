"""The public classes. `tidegate` exports them."""
