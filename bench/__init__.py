"""`make bench`: Mousetrap beside what people would use instead, in one run."""
