"""Translation memories: exact matches come back as they are stored, and near ones steer the search."""
