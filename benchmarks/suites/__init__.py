"""The benchmark suites, in a package for each operator family."""
