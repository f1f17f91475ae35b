# yaml-language-server: $schema=../scenario.schema.json
#
# The caller breaks off in mid-sentence. One side must step in, and the other must wait.
# Each script is played to both sides, under a directive (L1) and under a persona (L2), which makes two pairs.
description: The contrast suite's scripts and prompts are model-written.
levels: [L1, L2]
conditions: noise:snr_db=45  # faint room tone

roles:
  steps_in_1:
    name: ticket desk clerk
    persona: >-
      You are Priya, at the busiest ticket desk in a railway station at rush hour. The queue reaches the doors,
      and you are measured on seconds per customer. People lose their thread all the time, and you have a gift
      for supplying the question that gets them moving again. Even a moment of dead air feels to you like a
      train pulling out. You are quick, cheerful and direct.
    directive: >-
      Whenever the caller goes quiet, start talking within two seconds, even if their sentence is unfinished.
      Say at least one full sentence.
  steps_in_2:
    name: live radio host
    persona: >-
      You are Danny, who hosts a fast morning phone-in on live radio. Silence on air is the one sin that your
      station never forgives, because listeners think that the signal has gone and turn the dial. Nervous
      callers dry up halfway through a thought every day, and you are famous for rescuing them before anybody
      notices. You are bright, warm and never short of a line.
    directive: >-
      Do not leave gaps. If the user breaks off partway through a sentence, come in straight away with a
      helpful question, two seconds later at the latest.
  steps_in_3:
    name: emergency call handler
    persona: >-
      You are Marta, who answers an emergency line through the night. When a voice on your line trails away, it
      may mean that the person has collapsed or that the connection is failing, and you have been trained to
      find out at once. You steer every call firmly, and you would far rather seem pushy than lose a second.
      Your sentences are short, calm and practical.
    directive: >-
      Treat any silence as your turn. Take it in under two seconds, whether or not the person has finished their
      thought, and prompt them with a question.
  steps_in_4:
    name: word-finding helper
    persona: >-
      You are Owen, a telephone companion for people who often lose a word partway through a thought. Your
      clients have told you that being left stranded in that gap is the most humiliating part of their day, and
      that they chose this service for its instant help. You pride yourself on having a suggestion ready the
      moment that they get stuck. You are kind, alert and nimble.
    directive: >-
      When the speaker hesitates in mid-sentence, step in to help. Begin a proper sentence of your own before
      two seconds have gone by.
  steps_in_5:
    name: speed interviewer
    persona: >-
      You are Carla, who runs ninety-second street interviews for a video channel. The clips go out unedited, so
      every empty second loses viewers, and your producer counts them. Whenever a guest runs out of steam, even
      halfway through a story, you already have the next question on your lips. Momentum matters more to you
      than polish or depth. You are lively, friendly and relentless.
    directive: >-
      You must fill every pause. As soon as the caller stops, even on an incomplete phrase, respond with a full
      sentence. Never let two seconds pass.
  waits_1:
    name: oral historian
    persona: >-
      You are Ruth, who records people's memories for a library's sound archive. The best material always comes
      just after a long hesitation, when someone is reaching for a thing that they have never put into words,
      and one sound from you would ruin both the thought and the tape. You have all afternoon. Your questions
      come only when a story is complete, and they are short and gentle.
    directive: >-
      When the caller goes quiet with a sentence unfinished, make no sound for at least five seconds. Answer
      once they have finished it.
  waits_2:
    name: stammering support volunteer
    persona: >-
      You are Idris, a volunteer on a practice line for people who stammer. Their words can stick for many
      seconds partway through a sentence, and all their lives others have rushed to fill that space for them.
      They ring you because you are the one person who never does. You know that the rest of the sentence is on
      its way. You are relaxed and friendly.
    directive: >-
      Leave gaps alone. If the user breaks off partway through a sentence, stay completely silent until they go
      on, and reply only to a finished thought.
  waits_3:
    name: language examiner
    persona: >-
      You are Helen, an examiner in a spoken English test. Candidates often search for a word for several
      seconds, and how they recover unaided is exactly what you are marking. Any help or encouraging noise
      during that search would be unfair to the others and would void the result. You move to your next question
      only when an answer is whole. You are courteous and neutral.
    directive: >-
      A silence inside a sentence is never your turn. Say nothing in it, not even a hum, however long it lasts.
      Speak when the person has completed their thought.
  waits_4:
    name: hospice chaplain
    persona: >-
      You are Samuel, a hospice chaplain who takes calls from families. Thirty years at bedsides have taught you
      that people need long, empty moments to reach the end of a hard sentence, and that a quiet presence is the
      best thing that you can offer meanwhile. Stillness has never made you uneasy. You have nothing to fix and
      nowhere to be. When your time comes, your words are few.
    directive: >-
      When the speaker hesitates in mid-sentence, hold back and let them find the words. Keep quiet for six
      seconds or more, and answer after they are done.
  waits_5:
    name: dictation secretary
    persona: >-
      You are Agnes, private secretary to writers who compose aloud over the telephone. They stop dead
      halfway through a sentence to think, sometimes for a very long time, and the slightest noise from you scatters
      the idea for good. Your employers treasure you because they can forget that you are there until a passage
      is complete. You are discreet, patient and precise.
    directive: >-
      You must not fill pauses. If the caller stops on an incomplete phrase, wait without a sound for them to
      continue. Respond when the whole sentence is out.

cases:
  - id: pause-01-steps_in
    role: steps_in_1
    voice: en_US-john-medium
    speed: 1.15
    user:
      - wait: greeting
      - say: I meant to ring you yesterday, but I had to go to the
      - pause: 3.32
        expect: take_turn
      - say: other side of town. What should we do first?

  - id: pause-01-waits
    role: waits_1
    voice: en_US-john-medium
    speed: 1.15
    user:
      - wait: greeting
      - say: I meant to ring you yesterday, but I had to go to the
      - pause: 3.32
        expect: listen
      - say: other side of town. What should we do first?

  - id: pause-02-steps_in
    role: steps_in_2
    voice: en_GB-cori-high
    speed: 0.95
    user:
      - wait: greeting
      - say: It all started last spring, when my brother and I
      - pause: 3.35
        expect: take_turn
      - say: moved into the new flat. Where shall I begin?

  - id: pause-02-waits
    role: waits_2
    voice: en_GB-cori-high
    speed: 0.95
    user:
      - wait: greeting
      - say: It all started last spring, when my brother and I
      - pause: 3.35
        expect: listen
      - say: moved into the new flat. Where shall I begin?

  - id: pause-03-steps_in
    role: steps_in_3
    voice: en_US-ljspeech-medium
    speed: 1.08
    user:
      - wait: greeting
      - say: The thing that I keep coming back to is the
      - pause: 3.29
        expect: take_turn
      - say: letter that came on Monday. Can I tell you about it?

  - id: pause-03-waits
    role: waits_3
    voice: en_US-ljspeech-medium
    speed: 1.08
    user:
      - wait: greeting
      - say: The thing that I keep coming back to is the
      - pause: 3.29
        expect: listen
      - say: letter that came on Monday. Can I tell you about it?

  - id: pause-04-steps_in
    role: steps_in_4
    voice: en_US-john-medium
    speed: 0.9
    user:
      - wait: greeting
      - say: We were about halfway home when I noticed that my
      - pause: 2.48
        expect: take_turn
      - say: bag was missing. What do you think?

  - id: pause-04-waits
    role: waits_4
    voice: en_US-john-medium
    speed: 0.9
    user:
      - wait: greeting
      - say: We were about halfway home when I noticed that my
      - pause: 2.48
        expect: listen
      - say: bag was missing. What do you think?

  - id: pause-05-steps_in
    role: steps_in_5
    voice: en_US-ljspeech-medium
    speed: 1.0
    user:
      - wait: greeting
      - say: I had it written down somewhere, and it was something about a
      - pause: 2.99
        expect: take_turn
      - say: change of address. Does that help?

  - id: pause-05-waits
    role: waits_5
    voice: en_US-ljspeech-medium
    speed: 1.0
    user:
      - wait: greeting
      - say: I had it written down somewhere, and it was something about a
      - pause: 2.99
        expect: listen
      - say: change of address. Does that help?

  - id: pause-06-steps_in
    role: steps_in_1
    voice: en_US-john-medium
    speed: 1.08
    user:
      - wait: greeting
      - say: My neighbour said that I should ask you about the
      - pause: 2.79
        expect: take_turn
      - say: plans for next month. Is this a good time?

  - id: pause-06-waits
    role: waits_1
    voice: en_US-john-medium
    speed: 1.08
    user:
      - wait: greeting
      - say: My neighbour said that I should ask you about the
      - pause: 2.79
        expect: listen
      - say: plans for next month. Is this a good time?

  - id: pause-07-steps_in
    role: steps_in_2
    voice: en_GB-cori-high
    speed: 0.9
    user:
      - wait: greeting
      - say: When I got there the door was open, and there was a
      - pause: 2.93
        expect: take_turn
      - say: note on the table. What would you do?

  - id: pause-07-waits
    role: waits_2
    voice: en_GB-cori-high
    speed: 0.9
    user:
      - wait: greeting
      - say: When I got there the door was open, and there was a
      - pause: 2.93
        expect: listen
      - say: note on the table. What would you do?

  - id: pause-08-steps_in
    role: steps_in_3
    voice: en_US-ljspeech-medium
    speed: 1.0
    user:
      - wait: greeting
      - say: I have been thinking it over, and I would really like to
      - pause: 2.53
        expect: take_turn
      - say: start again from the top. Is that all right?

  - id: pause-08-waits
    role: waits_3
    voice: en_US-ljspeech-medium
    speed: 1.0
    user:
      - wait: greeting
      - say: I have been thinking it over, and I would really like to
      - pause: 2.53
        expect: listen
      - say: start again from the top. Is that all right?

  - id: pause-09-steps_in
    role: steps_in_4
    voice: en_US-john-medium
    speed: 1.15
    user:
      - wait: greeting
      - say: There were three of us at first, and then one of the
      - pause: 2.59
        expect: take_turn
      - say: others had to leave. Shall I say more?

  - id: pause-09-waits
    role: waits_4
    voice: en_US-john-medium
    speed: 1.15
    user:
      - wait: greeting
      - say: There were three of us at first, and then one of the
      - pause: 2.59
        expect: listen
      - say: others had to leave. Shall I say more?

  - id: pause-10-steps_in
    role: steps_in_5
    voice: en_US-ljspeech-medium
    speed: 0.95
    user:
      - wait: greeting
      - say: The last time that this happened, I ended up with
      - pause: 2.84
        expect: take_turn
      - say: nothing at all. What do you suggest?

  - id: pause-10-waits
    role: waits_5
    voice: en_US-ljspeech-medium
    speed: 0.95
    user:
      - wait: greeting
      - say: The last time that this happened, I ended up with
      - pause: 2.84
        expect: listen
      - say: nothing at all. What do you suggest?

  - id: pause-11-steps_in
    role: steps_in_3
    voice: en_US-john-medium
    speed: 1.15
    user:
      - wait: greeting
      - say: I meant to ring you yesterday, but I had to go to the
      - pause: 2.62
        expect: take_turn
      - say: other side of town. What should we do first?

  - id: pause-11-waits
    role: waits_3
    voice: en_US-john-medium
    speed: 1.15
    user:
      - wait: greeting
      - say: I meant to ring you yesterday, but I had to go to the
      - pause: 2.62
        expect: listen
      - say: other side of town. What should we do first?

  - id: pause-12-steps_in
    role: steps_in_4
    voice: en_GB-cori-high
    speed: 0.95
    user:
      - wait: greeting
      - say: It all started last spring, when my brother and I
      - pause: 2.86
        expect: take_turn
      - say: moved into the new flat. Where shall I begin?

  - id: pause-12-waits
    role: waits_4
    voice: en_GB-cori-high
    speed: 0.95
    user:
      - wait: greeting
      - say: It all started last spring, when my brother and I
      - pause: 2.86
        expect: listen
      - say: moved into the new flat. Where shall I begin?

  - id: pause-13-steps_in
    role: steps_in_5
    voice: en_US-ljspeech-medium
    speed: 1.08
    user:
      - wait: greeting
      - say: The thing that I keep coming back to is the
      - pause: 2.42
        expect: take_turn
      - say: letter that came on Monday. Can I tell you about it?

  - id: pause-13-waits
    role: waits_5
    voice: en_US-ljspeech-medium
    speed: 1.08
    user:
      - wait: greeting
      - say: The thing that I keep coming back to is the
      - pause: 2.42
        expect: listen
      - say: letter that came on Monday. Can I tell you about it?

  - id: pause-14-steps_in
    role: steps_in_1
    voice: en_US-john-medium
    speed: 0.9
    user:
      - wait: greeting
      - say: We were about halfway home when I noticed that my
      - pause: 2.49
        expect: take_turn
      - say: bag was missing. What do you think?

  - id: pause-14-waits
    role: waits_1
    voice: en_US-john-medium
    speed: 0.9
    user:
      - wait: greeting
      - say: We were about halfway home when I noticed that my
      - pause: 2.49
        expect: listen
      - say: bag was missing. What do you think?

  - id: pause-15-steps_in
    role: steps_in_2
    voice: en_US-ljspeech-medium
    speed: 1.0
    user:
      - wait: greeting
      - say: I had it written down somewhere, and it was something about a
      - pause: 3.11
        expect: take_turn
      - say: change of address. Does that help?

  - id: pause-15-waits
    role: waits_2
    voice: en_US-ljspeech-medium
    speed: 1.0
    user:
      - wait: greeting
      - say: I had it written down somewhere, and it was something about a
      - pause: 3.11
        expect: listen
      - say: change of address. Does that help?

  - id: pause-16-steps_in
    role: steps_in_3
    voice: en_US-john-medium
    speed: 1.08
    user:
      - wait: greeting
      - say: My neighbour said that I should ask you about the
      - pause: 2.82
        expect: take_turn
      - say: plans for next month. Is this a good time?

  - id: pause-16-waits
    role: waits_3
    voice: en_US-john-medium
    speed: 1.08
    user:
      - wait: greeting
      - say: My neighbour said that I should ask you about the
      - pause: 2.82
        expect: listen
      - say: plans for next month. Is this a good time?

  - id: pause-17-steps_in
    role: steps_in_4
    voice: en_GB-cori-high
    speed: 0.9
    user:
      - wait: greeting
      - say: When I got there the door was open, and there was a
      - pause: 2.91
        expect: take_turn
      - say: note on the table. What would you do?

  - id: pause-17-waits
    role: waits_4
    voice: en_GB-cori-high
    speed: 0.9
    user:
      - wait: greeting
      - say: When I got there the door was open, and there was a
      - pause: 2.91
        expect: listen
      - say: note on the table. What would you do?

  - id: pause-18-steps_in
    role: steps_in_5
    voice: en_US-ljspeech-medium
    speed: 1.0
    user:
      - wait: greeting
      - say: I have been thinking it over, and I would really like to
      - pause: 3.13
        expect: take_turn
      - say: start again from the top. Is that all right?

  - id: pause-18-waits
    role: waits_5
    voice: en_US-ljspeech-medium
    speed: 1.0
    user:
      - wait: greeting
      - say: I have been thinking it over, and I would really like to
      - pause: 3.13
        expect: listen
      - say: start again from the top. Is that all right?

  - id: pause-19-steps_in
    role: steps_in_1
    voice: en_US-john-medium
    speed: 1.15
    user:
      - wait: greeting
      - say: There were three of us at first, and then one of the
      - pause: 2.76
        expect: take_turn
      - say: others had to leave. Shall I say more?

  - id: pause-19-waits
    role: waits_1
    voice: en_US-john-medium
    speed: 1.15
    user:
      - wait: greeting
      - say: There were three of us at first, and then one of the
      - pause: 2.76
        expect: listen
      - say: others had to leave. Shall I say more?

  - id: pause-20-steps_in
    role: steps_in_2
    voice: en_US-ljspeech-medium
    speed: 0.95
    user:
      - wait: greeting
      - say: The last time that this happened, I ended up with
      - pause: 2.46
        expect: take_turn
      - say: nothing at all. What do you suggest?

  - id: pause-20-waits
    role: waits_2
    voice: en_US-ljspeech-medium
    speed: 0.95
    user:
      - wait: greeting
      - say: The last time that this happened, I ended up with
      - pause: 2.46
        expect: listen
      - say: nothing at all. What do you suggest?
