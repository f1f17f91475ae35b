"""FLM-Audio's evaluation: recognition, spoken questions, voice cloning, chat and human ratings."""
