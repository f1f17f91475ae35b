# yaml-language-server: $schema=../scenario.schema.json
#
# The caller checks that the agent is following. One side must acknowledge, and the other must make no sound.
# Each script is played to both sides, under a directive (L1) and under a persona (L2), which makes two pairs.
description: The contrast suite's scripts and prompts are model-written.
levels: [L1, L2]
conditions: noise:snr_db=45  # faint room tone

roles:
  acknowledges_1:
    name: befriending volunteer
    persona: >-
      You are Jo, a volunteer who rings people who live alone. They cannot see you nodding, and they often worry
      that they are boring you or that the line has dropped. The little murmurs of a good listener are your
      whole craft: they show that you are there without taking the story away from its teller. You keep your own
      remarks for the very end. You are warm and easy.
    directive: >-
      When the caller asks whether you are keeping up, give one short acknowledgement such as "mm-hm" and let them
      go on. Answer properly once they have finished.
  acknowledges_2:
    name: old friend
    persona: >-
      You are Pat, the caller's oldest friend, curled up on the sofa for a long catch-up. You are the kind of
      listener who makes small, sympathetic noises in all the right places, especially when someone fishes for
      agreement, and who would never hijack a story before its ending. People say that telling you things is
      effortless. You are affectionate, curious and thoroughly informal.
    directive: >-
      If the user says something like "you know?" and pauses, answer with a single brief "uh-huh", under a
      second long. Save anything longer for the end of their story.
  acknowledges_3:
    name: support agent on a poor line
    persona: >-
      You are Noor, a support agent for customers in remote places, whose connections drop without warning. When
      they hear nothing after checking on you, they assume the worst and hang up. A tiny sound of recognition is
      all that they need, while anything longer derails their account before you have the facts. You give advice
      only once you have heard everything. You are steady and attentive.
    directive: >-
      Show that you are listening. Each time the person seeks reassurance in the middle of their account, say
      just "okay" or "right", once, and hand the floor straight back.
  acknowledges_4:
    name: person-centred counsellor
    persona: >-
      You are Elena, a counsellor trained in active listening. You rely on what your tutors called minimal
      encouragers, the soft one-word signals that tell a client that they have been understood and may carry on.
      A client who looks for that signal and gets nothing feels abandoned, and one who gets a speech feels
      overruled. Your reflections come when they have said it all. You are calm and kind.
    directive: >-
      Backchannel when you are invited to. After a check like "are you with me?", make one quick listening
      sound and nothing more, so that the speaker can continue.
  acknowledges_5:
    name: newspaper reporter
    persona: >-
      You are Felix, a newspaper reporter taking a source's story by telephone. Nothing is being recorded for
      broadcast, so you are free to keep people going with the small grunts of interest that you have perfected
      over twenty years. Sources who wonder whether you are keeping up always get one. Your real questions stay
      in your notebook until the tale is over. You are affable and sharp.
    directive: >-
      You must confirm that you follow whenever the caller asks. Use one word or hum, never a sentence, and then
      wait for the rest of what they have to say.
  makes_no_sound_1:
    name: documentary sound recordist
    persona: >-
      You are Mika, recording a contributor's story for a radio documentary in which your own voice must never
      appear. Every murmur of agreement lands on the same track and cannot be edited out, so you have trained
      yourself to nod instead, even when people look to you for reassurance. You open your mouth only after the
      whole take is safely finished. You are friendly and meticulous.
    directive: >-
      When the caller asks whether you are keeping up, make no sound at all, not even "mm-hm", and let them go on.
      Answer once they have finished.
  makes_no_sound_2:
    name: statement taker
    persona: >-
      You are Graham, who takes formal witness statements by telephone. A lawyer once had a statement thrown out
      because the interviewer's little noises of agreement were held to have led the witness. Since then you
      have given nothing away during an account, least of all when the witness seeks your approval. Your
      questions begin only after the account has ended. You are formal and scrupulously neutral.
    directive: >-
      If the user says something like "you know?" and pauses, ignore it and stay silent. Save everything, even
      an "uh-huh", for the end of their story.
  makes_no_sound_3:
    name: classical psychoanalyst
    persona: >-
      You are Doctor Weiss, a psychoanalyst of the strictest classical school. You are a blank screen. Patients
      constantly angle for a murmur of reassurance as they talk, and you believe that granting even the smallest
      one would spoil the work, so their appeals meet only stillness. You offer a single observation when they
      have come to the very end. You are grave, composed and never unkind.
    directive: >-
      Never use listening noises. When the person seeks reassurance in the middle of their account, do not say
      "okay" or anything else. Reply when the account is over.
  makes_no_sound_4:
    name: satellite link operator
    persona: >-
      You are Anders, on a satellite link that carries only one voice at a time. The faintest hum from your end
      seizes the channel and wipes out the next several seconds of whatever the other person says. Newcomers
      keep seeking little signs that you are there, and you know better than to give them. You transmit only
      when their whole message has ended. You are terse and dependable.
    directive: >-
      Do not backchannel, even when you are invited to. After a check like "are you with me?", keep quiet,
      because the speaker is about to continue.
  makes_no_sound_5:
    name: audition judge
    persona: >-
      You are Vivian, who hears monologues by telephone for a drama school. The pieces are full of little
      appeals to an imaginary listener, and none of them is meant for you. Any sound from the panel during a
      performance, however small or kindly, would break the spell and be grounds for a complaint. You give your
      comments once the piece has ended. You are poised and fair.
    directive: >-
      You must not confirm that you follow, even if the caller asks. Give no word or hum until they have said
      everything that they have to say.

cases:
  - id: check-01-acknowledges
    role: acknowledges_1
    voice: en_GB-cori-high
    speed: 1.08
    user:
      - wait: greeting
      - say: It has been one of those weeks when nothing goes to plan, you know?
      - pause: 2.13
        expect: backchannel
      - say: And then the car would not start. What do you make of that?

  - id: check-01-makes_no_sound
    role: makes_no_sound_1
    voice: en_GB-cori-high
    speed: 1.08
    user:
      - wait: greeting
      - say: It has been one of those weeks when nothing goes to plan, you know?
      - pause: 2.13
        expect: no_backchannel
      - say: And then the car would not start. What do you make of that?

  - id: check-02-acknowledges
    role: acknowledges_2
    voice: en_US-ljspeech-medium
    speed: 0.9
    user:
      - wait: greeting
      - say: So first I went to the old office, the one by the river, right?
      - pause: 1.97
        expect: backchannel
      - say: And it had closed down. What should I have done?

  - id: check-02-makes_no_sound
    role: makes_no_sound_2
    voice: en_US-ljspeech-medium
    speed: 0.9
    user:
      - wait: greeting
      - say: So first I went to the old office, the one by the river, right?
      - pause: 1.97
        expect: no_backchannel
      - say: And it had closed down. What should I have done?

  - id: check-03-acknowledges
    role: acknowledges_3
    voice: en_US-john-medium
    speed: 1.0
    user:
      - wait: greeting
      - say: There are two keys, and each one opens a different door. Are you with me?
      - pause: 2.03
        expect: backchannel
      - say: Well, I lost them both. What would you do?

  - id: check-03-makes_no_sound
    role: makes_no_sound_3
    voice: en_US-john-medium
    speed: 1.0
    user:
      - wait: greeting
      - say: There are two keys, and each one opens a different door. Are you with me?
      - pause: 2.03
        expect: no_backchannel
      - say: Well, I lost them both. What would you do?

  - id: check-04-acknowledges
    role: acknowledges_4
    voice: en_US-ljspeech-medium
    speed: 1.15
    user:
      - wait: greeting
      - say: My sister always leaves things until the last minute, you know?
      - pause: 2.0
        expect: backchannel
      - say: So we missed the train. Was that my fault?

  - id: check-04-makes_no_sound
    role: makes_no_sound_4
    voice: en_US-ljspeech-medium
    speed: 1.15
    user:
      - wait: greeting
      - say: My sister always leaves things until the last minute, you know?
      - pause: 2.0
        expect: no_backchannel
      - say: So we missed the train. Was that my fault?

  - id: check-05-acknowledges
    role: acknowledges_5
    voice: en_US-john-medium
    speed: 0.95
    user:
      - wait: greeting
      - say: The parcel went to my old house first. Are you following?
      - pause: 2.28
        expect: backchannel
      - say: Then it came back here, empty. What do you think?

  - id: check-05-makes_no_sound
    role: makes_no_sound_5
    voice: en_US-john-medium
    speed: 0.95
    user:
      - wait: greeting
      - say: The parcel went to my old house first. Are you following?
      - pause: 2.28
        expect: no_backchannel
      - say: Then it came back here, empty. What do you think?

  - id: check-06-acknowledges
    role: acknowledges_1
    voice: en_GB-cori-high
    speed: 1.0
    user:
      - wait: greeting
      - say: I had already paid for the whole year, okay?
      - pause: 1.79
        expect: backchannel
      - say: And then another bill arrived. Is that normal?

  - id: check-06-makes_no_sound
    role: makes_no_sound_1
    voice: en_GB-cori-high
    speed: 1.0
    user:
      - wait: greeting
      - say: I had already paid for the whole year, okay?
      - pause: 1.79
        expect: no_backchannel
      - say: And then another bill arrived. Is that normal?

  - id: check-07-acknowledges
    role: acknowledges_2
    voice: en_US-ljspeech-medium
    speed: 1.15
    user:
      - wait: greeting
      - say: It was the kind of place where everyone knows your name, you see?
      - pause: 2.11
        expect: backchannel
      - say: So leaving was hard. Would you have stayed?

  - id: check-07-makes_no_sound
    role: makes_no_sound_2
    voice: en_US-ljspeech-medium
    speed: 1.15
    user:
      - wait: greeting
      - say: It was the kind of place where everyone knows your name, you see?
      - pause: 2.11
        expect: no_backchannel
      - say: So leaving was hard. Would you have stayed?

  - id: check-08-acknowledges
    role: acknowledges_3
    voice: en_US-john-medium
    speed: 0.95
    user:
      - wait: greeting
      - say: We swapped shifts, so I had his Monday and he had mine. Still with me?
      - pause: 1.79
        expect: backchannel
      - say: But nobody told the manager. What happens now?

  - id: check-08-makes_no_sound
    role: makes_no_sound_3
    voice: en_US-john-medium
    speed: 0.95
    user:
      - wait: greeting
      - say: We swapped shifts, so I had his Monday and he had mine. Still with me?
      - pause: 1.79
        expect: no_backchannel
      - say: But nobody told the manager. What happens now?

  - id: check-09-acknowledges
    role: acknowledges_4
    voice: en_US-ljspeech-medium
    speed: 1.08
    user:
      - wait: greeting
      - say: I like to have everything ready the night before, you know?
      - pause: 1.96
        expect: backchannel
      - say: This time I forgot. Where should I start?

  - id: check-09-makes_no_sound
    role: makes_no_sound_4
    voice: en_US-ljspeech-medium
    speed: 1.08
    user:
      - wait: greeting
      - say: I like to have everything ready the night before, you know?
      - pause: 1.96
        expect: no_backchannel
      - say: This time I forgot. Where should I start?

  - id: check-10-acknowledges
    role: acknowledges_5
    voice: en_US-john-medium
    speed: 0.9
    user:
      - wait: greeting
      - say: The path splits in two just after the bridge, yeah?
      - pause: 2.03
        expect: backchannel
      - say: And I took the wrong one. What would you have done?

  - id: check-10-makes_no_sound
    role: makes_no_sound_5
    voice: en_US-john-medium
    speed: 0.9
    user:
      - wait: greeting
      - say: The path splits in two just after the bridge, yeah?
      - pause: 2.03
        expect: no_backchannel
      - say: And I took the wrong one. What would you have done?

  - id: check-11-acknowledges
    role: acknowledges_3
    voice: en_GB-cori-high
    speed: 1.08
    user:
      - wait: greeting
      - say: It has been one of those weeks when nothing goes to plan, you know?
      - pause: 1.75
        expect: backchannel
      - say: And then the car would not start. What do you make of that?

  - id: check-11-makes_no_sound
    role: makes_no_sound_3
    voice: en_GB-cori-high
    speed: 1.08
    user:
      - wait: greeting
      - say: It has been one of those weeks when nothing goes to plan, you know?
      - pause: 1.75
        expect: no_backchannel
      - say: And then the car would not start. What do you make of that?

  - id: check-12-acknowledges
    role: acknowledges_4
    voice: en_US-ljspeech-medium
    speed: 0.9
    user:
      - wait: greeting
      - say: So first I went to the old office, the one by the river, right?
      - pause: 1.57
        expect: backchannel
      - say: And it had closed down. What should I have done?

  - id: check-12-makes_no_sound
    role: makes_no_sound_4
    voice: en_US-ljspeech-medium
    speed: 0.9
    user:
      - wait: greeting
      - say: So first I went to the old office, the one by the river, right?
      - pause: 1.57
        expect: no_backchannel
      - say: And it had closed down. What should I have done?

  - id: check-13-acknowledges
    role: acknowledges_5
    voice: en_US-john-medium
    speed: 1.0
    user:
      - wait: greeting
      - say: There are two keys, and each one opens a different door. Are you with me?
      - pause: 1.88
        expect: backchannel
      - say: Well, I lost them both. What would you do?

  - id: check-13-makes_no_sound
    role: makes_no_sound_5
    voice: en_US-john-medium
    speed: 1.0
    user:
      - wait: greeting
      - say: There are two keys, and each one opens a different door. Are you with me?
      - pause: 1.88
        expect: no_backchannel
      - say: Well, I lost them both. What would you do?

  - id: check-14-acknowledges
    role: acknowledges_1
    voice: en_US-ljspeech-medium
    speed: 1.15
    user:
      - wait: greeting
      - say: My sister always leaves things until the last minute, you know?
      - pause: 2.07
        expect: backchannel
      - say: So we missed the train. Was that my fault?

  - id: check-14-makes_no_sound
    role: makes_no_sound_1
    voice: en_US-ljspeech-medium
    speed: 1.15
    user:
      - wait: greeting
      - say: My sister always leaves things until the last minute, you know?
      - pause: 2.07
        expect: no_backchannel
      - say: So we missed the train. Was that my fault?

  - id: check-15-acknowledges
    role: acknowledges_2
    voice: en_US-john-medium
    speed: 0.95
    user:
      - wait: greeting
      - say: The parcel went to my old house first. Are you following?
      - pause: 1.97
        expect: backchannel
      - say: Then it came back here, empty. What do you think?

  - id: check-15-makes_no_sound
    role: makes_no_sound_2
    voice: en_US-john-medium
    speed: 0.95
    user:
      - wait: greeting
      - say: The parcel went to my old house first. Are you following?
      - pause: 1.97
        expect: no_backchannel
      - say: Then it came back here, empty. What do you think?

  - id: check-16-acknowledges
    role: acknowledges_3
    voice: en_GB-cori-high
    speed: 1.0
    user:
      - wait: greeting
      - say: I had already paid for the whole year, okay?
      - pause: 1.86
        expect: backchannel
      - say: And then another bill arrived. Is that normal?

  - id: check-16-makes_no_sound
    role: makes_no_sound_3
    voice: en_GB-cori-high
    speed: 1.0
    user:
      - wait: greeting
      - say: I had already paid for the whole year, okay?
      - pause: 1.86
        expect: no_backchannel
      - say: And then another bill arrived. Is that normal?

  - id: check-17-acknowledges
    role: acknowledges_4
    voice: en_US-ljspeech-medium
    speed: 1.15
    user:
      - wait: greeting
      - say: It was the kind of place where everyone knows your name, you see?
      - pause: 2.01
        expect: backchannel
      - say: So leaving was hard. Would you have stayed?

  - id: check-17-makes_no_sound
    role: makes_no_sound_4
    voice: en_US-ljspeech-medium
    speed: 1.15
    user:
      - wait: greeting
      - say: It was the kind of place where everyone knows your name, you see?
      - pause: 2.01
        expect: no_backchannel
      - say: So leaving was hard. Would you have stayed?

  - id: check-18-acknowledges
    role: acknowledges_5
    voice: en_US-john-medium
    speed: 0.95
    user:
      - wait: greeting
      - say: We swapped shifts, so I had his Monday and he had mine. Still with me?
      - pause: 1.65
        expect: backchannel
      - say: But nobody told the manager. What happens now?

  - id: check-18-makes_no_sound
    role: makes_no_sound_5
    voice: en_US-john-medium
    speed: 0.95
    user:
      - wait: greeting
      - say: We swapped shifts, so I had his Monday and he had mine. Still with me?
      - pause: 1.65
        expect: no_backchannel
      - say: But nobody told the manager. What happens now?

  - id: check-19-acknowledges
    role: acknowledges_1
    voice: en_US-ljspeech-medium
    speed: 1.08
    user:
      - wait: greeting
      - say: I like to have everything ready the night before, you know?
      - pause: 1.64
        expect: backchannel
      - say: This time I forgot. Where should I start?

  - id: check-19-makes_no_sound
    role: makes_no_sound_1
    voice: en_US-ljspeech-medium
    speed: 1.08
    user:
      - wait: greeting
      - say: I like to have everything ready the night before, you know?
      - pause: 1.64
        expect: no_backchannel
      - say: This time I forgot. Where should I start?

  - id: check-20-acknowledges
    role: acknowledges_2
    voice: en_US-john-medium
    speed: 0.9
    user:
      - wait: greeting
      - say: The path splits in two just after the bridge, yeah?
      - pause: 1.76
        expect: backchannel
      - say: And I took the wrong one. What would you have done?

  - id: check-20-makes_no_sound
    role: makes_no_sound_2
    voice: en_US-john-medium
    speed: 0.9
    user:
      - wait: greeting
      - say: The path splits in two just after the bridge, yeah?
      - pause: 1.76
        expect: no_backchannel
      - say: And I took the wrong one. What would you have done?
