"""Jobs: their states, inputs, attempts and curves, and the workers that run them."""
