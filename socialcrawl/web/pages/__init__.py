"""The pages, each module with its forms."""
