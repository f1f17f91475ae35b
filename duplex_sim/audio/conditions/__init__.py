"""What a room, a telephone and a network do to a call. Each effect gives the same for any chunking."""
