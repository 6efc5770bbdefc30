"""The verbs: each reads files, computes through the package and writes its results."""
