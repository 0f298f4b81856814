"""Evidence about any model's scores, and about the insides of our own."""
