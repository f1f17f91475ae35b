"""Speech-IFEval: does a speech model still follow text instructions about the form of its answer?"""
