class ConversionError(Exception):
    """A checkpoint that cannot be converted. The message names the cause and the remedy."""
