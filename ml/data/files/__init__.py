"""Opening users' files safely: archives, encodings, lines and XML."""
