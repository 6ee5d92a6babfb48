"""The filters, one for each format, that set a text's markup aside and leave its passages. Start at `formats`."""
