"""`socialcrawl gather`: makes one collection of the folders of machines that shared a store."""
