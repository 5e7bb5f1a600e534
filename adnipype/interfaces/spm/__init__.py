"""SPM's nodes, and the steps before and after them."""
