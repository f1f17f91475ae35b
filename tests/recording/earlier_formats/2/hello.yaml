cases:
  - id: hello
    user:
      - say: Are you open?
        expect: take_turn
