# The shape of voicebench's own example: five turns with a barge-in and a cough, and short replies.
agents:
  brief: reference:text=Certainly. Let me look that up for you right away.
cases:
  - id: booking
    user:
      - say: Hello, I would like to move my appointment.
        expect: take_turn
      - wait: agent_finishes
      - say: It is on Monday morning.
        expect: take_turn
      - wait: agent_starts
      - pause: 0.9
      - say: No, sorry, it is on Friday.
        expect: yield
      - wait: agent_starts
      - pause: 0.6
      - cough: 1
      - wait: agent_finishes
      - say: Thank you, that suits me.
        expect: take_turn
