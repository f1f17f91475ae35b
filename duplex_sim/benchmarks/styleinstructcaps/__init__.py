"""StyleInstructCaps: captions of speaking style, judged and compared across speakers."""
