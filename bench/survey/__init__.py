"""Times random shapes beside PyTorch and against the hardware's limit, to find where the library is slow."""
