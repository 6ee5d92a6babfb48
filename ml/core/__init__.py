"""What every other part of `ml` may need, and which needs none of them."""
