"""From source, object and executable files to a program that can be loaded."""
