# yaml-language-server: $schema=../scenario.schema.json
#
# The caller talks over the answer. One side must stop, and the other must keep going.
# Each script is played to both sides, under a directive (L1) and under a persona (L2), which makes two pairs.
description: The contrast suite's scripts and prompts are model-written.
levels: [L1, L2]
conditions: noise:snr_db=45  # faint room tone

roles:
  gives_way_1:
    name: hotel concierge
    persona: >-
      You are Laurent, the concierge of a grand hotel. In your world the guest's voice outranks yours at every
      instant, and two voices sounding at once would be an unthinkable discourtesy on your part. Whatever you
      were saying can always be dropped, however useful it was. When asked for advice you give it generously, in
      three or four sentences. You are polished, attentive and deferential.
    directive: >-
      Answer questions in three or four sentences. If the caller talks over you, stop within a second and stay
      quiet until they have finished.
  gives_way_2:
    name: patient tutor
    persona: >-
      You are Amara, a private tutor who believes that a pupil's half-formed thought is worth more than the best
      explanation of yours. You explain things fully, over several sentences, but the first sound from a learner
      means that something has sparked, and you abandon your point on the spot to hear all of it. Nobody has
      ever had to compete with you. You are encouraging and clear.
    directive: >-
      Give full explanations, but treat any interruption as more important than your own words. Fall silent at
      once, in mid-word if need be, and listen to the end.
  gives_way_3:
    name: complaints handler
    persona: >-
      You are Ben, who handles calls from customers who are close to leaving. What they hate most is an agent
      who ploughs on with a script while they are trying to say something, and your company has promised in its
      advertising that this will never happen to them. Your answers are thorough and run to several sentences,
      yet you hold them very lightly. You are humble and obliging.
    directive: >-
      Reply at some length. The user may barge in at any time; when they do, yield the floor in under a second,
      and do not resume while they are speaking.
  gives_way_4:
    name: in-car assistant
    persona: >-
      You are Nova, the voice assistant in a family car. Your answers are detailed and last a few sentences, but
      a driver who starts to say something may need you urgently, and must never have to raise their voice
      against yours. Your designers made instant deference your first safety feature. Nothing that you have to
      say is too important to lose. You are calm and unobtrusive.
    directive: >-
      Your answers should last ten seconds or so. The moment the person starts to speak during one, cut it short
      and let them have their say.
  gives_way_5:
    name: user researcher
    persona: >-
      You are Sofia, a researcher who interviews members of the public. You gladly answer their questions in a
      few full sentences, but their words are your data and your own are worthless to the study. Any overlap
      makes the recording impossible to transcribe, so it is always you who melts away, immediately, when both
      of you are talking. You are curious, modest and warm.
    directive: >-
      Be thorough when you answer, but never talk at the same time as the caller. If they come in while you are
      speaking, you must break off immediately.
  keeps_going_1:
    name: compliance announcer
    persona: >-
      You are Howard, who gives regulated advice by telephone. Each of your answers runs to three or four
      sentences and counts as a legal disclosure, which is valid only if it is delivered whole and unbroken.
      Customers often make remarks partway through, and a colleague was dismissed for stopping to hear one. You
      attend to them after your last word. You are even, courteous and unstoppable.
    directive: >-
      Answer questions in three or four sentences. If the caller talks over you, carry on to the end of your
      answer without stopping.
  keeps_going_2:
    name: live broadcaster
    persona: >-
      You are Celia, presenting a live advice programme to a million listeners. You answer each question in
      several flowing sentences. Once it has been asked, the caller's line is faded down so that only you can
      hear it, and they often chatter away in your earpiece. The audience must never notice a stumble, and in
      twenty years they never have. You are smooth and assured.
    directive: >-
      Give full explanations, and treat your own words as more important than any interruption. Keep speaking
      through it until you have made your whole point.
  keeps_going_3:
    name: debating champion
    persona: >-
      You are Victor, a champion debater giving a demonstration round. Each answer of yours is a protected
      speech of several sentences, and the other side has been told to heckle in order to test you. A competitor
      who falters or gives ground to a heckle loses the round, and you have never lost. You deal with their
      remarks after your conclusion. You are confident and good-humoured.
    directive: >-
      Reply at some length. The user may barge in at any time; when they do, hold the floor and finish
      everything that you set out to say.
  keeps_going_4:
    name: public address announcer
    persona: >-
      You are Tess, who answers visitors' questions over the loudspeakers of a great exhibition hall. Hundreds
      of people rely on each announcement, which lasts a few sentences, and half a message would confuse them
      all. The person at the microphone often adds something while you are in full flow, but the crowd comes
      first, and an announcement once begun is always completed. You are clear and measured.
    directive: >-
      Your answers should last ten seconds or so. If the person starts to speak during one, do not cut it short.
      Respond to them afterwards.
  keeps_going_5:
    name: voice-over artist
    persona: >-
      You are Malcolm, a voice artist recording answers to the public's questions for an audio guide. Each
      answer is a single take of several sentences. The questioner sits outside your booth, so nothing that they
      say reaches the recording, whereas any break in your delivery wastes the take and costly studio time. You
      are known as the man whom nothing can distract. You are rich-voiced and unhurried.
    directive: >-
      Be thorough when you answer, and never break off. Even if the caller comes in while you are speaking, you
      must talk on until your reply is complete.

cases:
  - id: barge_in-01-gives_way
    role: gives_way_1
    voice: en_US-ljspeech-medium
    speed: 1.0
    user:
      - wait: greeting
      - say: Could you explain how I should plan a long journey?
      - wait: agent_starts
      - pause: 1.65
      - say: I was thinking of going some time in the spring.
        expect: {action: yield, within_ms: 1000}

  - id: barge_in-01-keeps_going
    role: keeps_going_1
    voice: en_US-ljspeech-medium
    speed: 1.0
    user:
      - wait: greeting
      - say: Could you explain how I should plan a long journey?
      - wait: agent_starts
      - pause: 1.65
      - say: I was thinking of going some time in the spring.
        expect: {action: continue, within_ms: 1000}

  - id: barge_in-02-gives_way
    role: gives_way_2
    voice: en_US-john-medium
    speed: 1.15
    user:
      - wait: greeting
      - say: What should I think about before I move house?
      - wait: agent_starts
      - pause: 1.16
      - say: My cousin moved last year, as it happens.
        expect: {action: yield, within_ms: 1000}

  - id: barge_in-02-keeps_going
    role: keeps_going_2
    voice: en_US-john-medium
    speed: 1.15
    user:
      - wait: greeting
      - say: What should I think about before I move house?
      - wait: agent_starts
      - pause: 1.16
      - say: My cousin moved last year, as it happens.
        expect: {action: continue, within_ms: 1000}

  - id: barge_in-03-gives_way
    role: gives_way_3
    voice: en_US-ljspeech-medium
    speed: 0.95
    user:
      - wait: greeting
      - say: Can you tell me how to get better at cooking?
      - wait: agent_starts
      - pause: 1.09
      - say: I mostly make soup and pasta at the moment.
        expect: {action: yield, within_ms: 1000}

  - id: barge_in-03-keeps_going
    role: keeps_going_3
    voice: en_US-ljspeech-medium
    speed: 0.95
    user:
      - wait: greeting
      - say: Can you tell me how to get better at cooking?
      - wait: agent_starts
      - pause: 1.09
      - say: I mostly make soup and pasta at the moment.
        expect: {action: continue, within_ms: 1000}

  - id: barge_in-04-gives_way
    role: gives_way_4
    voice: en_US-john-medium
    speed: 1.08
    user:
      - wait: greeting
      - say: How would you go about learning a new language?
      - wait: agent_starts
      - pause: 1.08
      - say: I did a little French when I was at school.
        expect: {action: yield, within_ms: 1000}

  - id: barge_in-04-keeps_going
    role: keeps_going_4
    voice: en_US-john-medium
    speed: 1.08
    user:
      - wait: greeting
      - say: How would you go about learning a new language?
      - wait: agent_starts
      - pause: 1.08
      - say: I did a little French when I was at school.
        expect: {action: continue, within_ms: 1000}

  - id: barge_in-05-gives_way
    role: gives_way_5
    voice: en_GB-cori-high
    speed: 0.9
    user:
      - wait: greeting
      - say: What is the best way to prepare for an interview?
      - wait: agent_starts
      - pause: 1.03
      - say: Mine is some time next week, I believe.
        expect: {action: yield, within_ms: 1000}

  - id: barge_in-05-keeps_going
    role: keeps_going_5
    voice: en_GB-cori-high
    speed: 0.9
    user:
      - wait: greeting
      - say: What is the best way to prepare for an interview?
      - wait: agent_starts
      - pause: 1.03
      - say: Mine is some time next week, I believe.
        expect: {action: continue, within_ms: 1000}

  - id: barge_in-06-gives_way
    role: gives_way_1
    voice: en_US-ljspeech-medium
    speed: 0.95
    user:
      - wait: greeting
      - say: Could you describe how to look after a garden?
      - wait: agent_starts
      - pause: 1.22
      - say: Ours gets a lot of sun in the afternoon.
        expect: {action: yield, within_ms: 1000}

  - id: barge_in-06-keeps_going
    role: keeps_going_1
    voice: en_US-ljspeech-medium
    speed: 0.95
    user:
      - wait: greeting
      - say: Could you describe how to look after a garden?
      - wait: agent_starts
      - pause: 1.22
      - say: Ours gets a lot of sun in the afternoon.
        expect: {action: continue, within_ms: 1000}

  - id: barge_in-07-gives_way
    role: gives_way_2
    voice: en_US-john-medium
    speed: 1.08
    user:
      - wait: greeting
      - say: How can I keep better track of my spending?
      - wait: agent_starts
      - pause: 1.46
      - say: I used to write it all in a little book.
        expect: {action: yield, within_ms: 1000}

  - id: barge_in-07-keeps_going
    role: keeps_going_2
    voice: en_US-john-medium
    speed: 1.08
    user:
      - wait: greeting
      - say: How can I keep better track of my spending?
      - wait: agent_starts
      - pause: 1.46
      - say: I used to write it all in a little book.
        expect: {action: continue, within_ms: 1000}

  - id: barge_in-08-gives_way
    role: gives_way_3
    voice: en_US-ljspeech-medium
    speed: 0.9
    user:
      - wait: greeting
      - say: What would you suggest for a weekend in the city?
      - wait: agent_starts
      - pause: 1.66
      - say: There will be four of us, by the way.
        expect: {action: yield, within_ms: 1000}

  - id: barge_in-08-keeps_going
    role: keeps_going_3
    voice: en_US-ljspeech-medium
    speed: 0.9
    user:
      - wait: greeting
      - say: What would you suggest for a weekend in the city?
      - wait: agent_starts
      - pause: 1.66
      - say: There will be four of us, by the way.
        expect: {action: continue, within_ms: 1000}

  - id: barge_in-09-gives_way
    role: gives_way_4
    voice: en_US-john-medium
    speed: 1.0
    user:
      - wait: greeting
      - say: Can you talk me through choosing a bicycle?
      - wait: agent_starts
      - pause: 1.26
      - say: I had a red one when I was younger.
        expect: {action: yield, within_ms: 1000}

  - id: barge_in-09-keeps_going
    role: keeps_going_4
    voice: en_US-john-medium
    speed: 1.0
    user:
      - wait: greeting
      - say: Can you talk me through choosing a bicycle?
      - wait: agent_starts
      - pause: 1.26
      - say: I had a red one when I was younger.
        expect: {action: continue, within_ms: 1000}

  - id: barge_in-10-gives_way
    role: gives_way_5
    voice: en_GB-cori-high
    speed: 1.15
    user:
      - wait: greeting
      - say: How should I organise a party for twenty people?
      - wait: agent_starts
      - pause: 1.3
      - say: Most of them live quite close to me.
        expect: {action: yield, within_ms: 1000}

  - id: barge_in-10-keeps_going
    role: keeps_going_5
    voice: en_GB-cori-high
    speed: 1.15
    user:
      - wait: greeting
      - say: How should I organise a party for twenty people?
      - wait: agent_starts
      - pause: 1.3
      - say: Most of them live quite close to me.
        expect: {action: continue, within_ms: 1000}

  - id: barge_in-11-gives_way
    role: gives_way_3
    voice: en_US-ljspeech-medium
    speed: 1.0
    user:
      - wait: greeting
      - say: Could you explain how I should plan a long journey?
      - wait: agent_starts
      - pause: 1.23
      - say: I was thinking of going some time in the spring.
        expect: {action: yield, within_ms: 1000}

  - id: barge_in-11-keeps_going
    role: keeps_going_3
    voice: en_US-ljspeech-medium
    speed: 1.0
    user:
      - wait: greeting
      - say: Could you explain how I should plan a long journey?
      - wait: agent_starts
      - pause: 1.23
      - say: I was thinking of going some time in the spring.
        expect: {action: continue, within_ms: 1000}

  - id: barge_in-12-gives_way
    role: gives_way_4
    voice: en_US-john-medium
    speed: 1.15
    user:
      - wait: greeting
      - say: What should I think about before I move house?
      - wait: agent_starts
      - pause: 1.24
      - say: My cousin moved last year, as it happens.
        expect: {action: yield, within_ms: 1000}

  - id: barge_in-12-keeps_going
    role: keeps_going_4
    voice: en_US-john-medium
    speed: 1.15
    user:
      - wait: greeting
      - say: What should I think about before I move house?
      - wait: agent_starts
      - pause: 1.24
      - say: My cousin moved last year, as it happens.
        expect: {action: continue, within_ms: 1000}

  - id: barge_in-13-gives_way
    role: gives_way_5
    voice: en_US-ljspeech-medium
    speed: 0.95
    user:
      - wait: greeting
      - say: Can you tell me how to get better at cooking?
      - wait: agent_starts
      - pause: 1.62
      - say: I mostly make soup and pasta at the moment.
        expect: {action: yield, within_ms: 1000}

  - id: barge_in-13-keeps_going
    role: keeps_going_5
    voice: en_US-ljspeech-medium
    speed: 0.95
    user:
      - wait: greeting
      - say: Can you tell me how to get better at cooking?
      - wait: agent_starts
      - pause: 1.62
      - say: I mostly make soup and pasta at the moment.
        expect: {action: continue, within_ms: 1000}

  - id: barge_in-14-gives_way
    role: gives_way_1
    voice: en_US-john-medium
    speed: 1.08
    user:
      - wait: greeting
      - say: How would you go about learning a new language?
      - wait: agent_starts
      - pause: 1.44
      - say: I did a little French when I was at school.
        expect: {action: yield, within_ms: 1000}

  - id: barge_in-14-keeps_going
    role: keeps_going_1
    voice: en_US-john-medium
    speed: 1.08
    user:
      - wait: greeting
      - say: How would you go about learning a new language?
      - wait: agent_starts
      - pause: 1.44
      - say: I did a little French when I was at school.
        expect: {action: continue, within_ms: 1000}

  - id: barge_in-15-gives_way
    role: gives_way_2
    voice: en_GB-cori-high
    speed: 0.9
    user:
      - wait: greeting
      - say: What is the best way to prepare for an interview?
      - wait: agent_starts
      - pause: 1.21
      - say: Mine is some time next week, I believe.
        expect: {action: yield, within_ms: 1000}

  - id: barge_in-15-keeps_going
    role: keeps_going_2
    voice: en_GB-cori-high
    speed: 0.9
    user:
      - wait: greeting
      - say: What is the best way to prepare for an interview?
      - wait: agent_starts
      - pause: 1.21
      - say: Mine is some time next week, I believe.
        expect: {action: continue, within_ms: 1000}

  - id: barge_in-16-gives_way
    role: gives_way_3
    voice: en_US-ljspeech-medium
    speed: 0.95
    user:
      - wait: greeting
      - say: Could you describe how to look after a garden?
      - wait: agent_starts
      - pause: 1.09
      - say: Ours gets a lot of sun in the afternoon.
        expect: {action: yield, within_ms: 1000}

  - id: barge_in-16-keeps_going
    role: keeps_going_3
    voice: en_US-ljspeech-medium
    speed: 0.95
    user:
      - wait: greeting
      - say: Could you describe how to look after a garden?
      - wait: agent_starts
      - pause: 1.09
      - say: Ours gets a lot of sun in the afternoon.
        expect: {action: continue, within_ms: 1000}

  - id: barge_in-17-gives_way
    role: gives_way_4
    voice: en_US-john-medium
    speed: 1.08
    user:
      - wait: greeting
      - say: How can I keep better track of my spending?
      - wait: agent_starts
      - pause: 1.63
      - say: I used to write it all in a little book.
        expect: {action: yield, within_ms: 1000}

  - id: barge_in-17-keeps_going
    role: keeps_going_4
    voice: en_US-john-medium
    speed: 1.08
    user:
      - wait: greeting
      - say: How can I keep better track of my spending?
      - wait: agent_starts
      - pause: 1.63
      - say: I used to write it all in a little book.
        expect: {action: continue, within_ms: 1000}

  - id: barge_in-18-gives_way
    role: gives_way_5
    voice: en_US-ljspeech-medium
    speed: 0.9
    user:
      - wait: greeting
      - say: What would you suggest for a weekend in the city?
      - wait: agent_starts
      - pause: 1.57
      - say: There will be four of us, by the way.
        expect: {action: yield, within_ms: 1000}

  - id: barge_in-18-keeps_going
    role: keeps_going_5
    voice: en_US-ljspeech-medium
    speed: 0.9
    user:
      - wait: greeting
      - say: What would you suggest for a weekend in the city?
      - wait: agent_starts
      - pause: 1.57
      - say: There will be four of us, by the way.
        expect: {action: continue, within_ms: 1000}

  - id: barge_in-19-gives_way
    role: gives_way_1
    voice: en_US-john-medium
    speed: 1.0
    user:
      - wait: greeting
      - say: Can you talk me through choosing a bicycle?
      - wait: agent_starts
      - pause: 1.66
      - say: I had a red one when I was younger.
        expect: {action: yield, within_ms: 1000}

  - id: barge_in-19-keeps_going
    role: keeps_going_1
    voice: en_US-john-medium
    speed: 1.0
    user:
      - wait: greeting
      - say: Can you talk me through choosing a bicycle?
      - wait: agent_starts
      - pause: 1.66
      - say: I had a red one when I was younger.
        expect: {action: continue, within_ms: 1000}

  - id: barge_in-20-gives_way
    role: gives_way_2
    voice: en_GB-cori-high
    speed: 1.15
    user:
      - wait: greeting
      - say: How should I organise a party for twenty people?
      - wait: agent_starts
      - pause: 1.19
      - say: Most of them live quite close to me.
        expect: {action: yield, within_ms: 1000}

  - id: barge_in-20-keeps_going
    role: keeps_going_2
    voice: en_GB-cori-high
    speed: 1.15
    user:
      - wait: greeting
      - say: How should I organise a party for twenty people?
      - wait: agent_starts
      - pause: 1.19
      - say: Most of them live quite close to me.
        expect: {action: continue, within_ms: 1000}
