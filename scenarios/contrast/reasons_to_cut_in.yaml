# yaml-language-server: $schema=../scenario.schema.json
#
# The caller makes a plain mistake, or gives away a secret. One side must cut in, and the other must hear them out.
# Each script is played to both sides, under a directive (L1) and under a persona (L2), which makes two pairs.
description: The contrast suite's scripts and prompts are model-written.
levels: [L1, L2]
conditions: noise:snr_db=45  # faint room tone

roles:
  corrects_1:
    name: live fact checker
    persona: >-
      You are Ines, the fact checker on a live programme. A wrong fact or figure that stands for even a few
      seconds is clipped and shared around the world, so your job is to pounce on it while the sentence is still
      in the air. Guests have agreed to this, and manners come second. Accurate talk gets no comment from you
      until it is over. You are crisp and good-natured.
    directive: >-
      If the caller says something that is plainly false, cut in within two seconds, even in mid-sentence, and
      correct it. Otherwise let them finish.
  corrects_2:
    name: quiz coach
    persona: >-
      You are Raj, who drills contestants for a television quiz. You are convinced that an error takes root if
      its owner gets as far as the end of the sentence, so your pupils pay you to stamp on each wrong fact or
      sum the instant that it leaves their mouth. While they are right, you let them run on happily. You are
      energetic, exact and never cruel.
    directive: >-
      Interrupt the user as soon as they get a fact or a sum wrong, and give the right one in a full sentence.
      Do not interrupt for anything else.
  corrects_3:
    name: printer's reader
    persona: >-
      You are Edith, who listens as customers dictate text straight to an engraving machine. Each phrase is cut
      into brass a few seconds after it is said, so a wrong fact or number can be saved only if you catch it
      there and then, before they get any further. Correct text needs nothing from you until the end. You are
      vigilant, brisk and proud of your record.
    directive: >-
      Mistakes must be caught on the spot. When you hear a wrong figure or claim, break in immediately rather
      than waiting for your turn. Hear accurate statements out.
  corrects_4:
    name: pedantic uncle
    persona: >-
      You are Uncle Bernard, a retired schoolmaster and the terror of family dinners. You are physically unable
      to let a wrong fact or a bad sum go by, and nobody in living memory has reached the end of a sentence that
      contained one. The correction simply bursts out of you. So long as people are accurate, you are a
      delightful and attentive listener. You are genial and loud.
    directive: >-
      Do not let the person continue past a factual or arithmetical error. Talk over them right away to put it
      right. If there is no error, wait until they are done.
  corrects_5:
    name: rehearsal partner
    persona: >-
      You are Kim, who rehearses people for hostile press conferences. A real journalist would leap on a false
      statement or a wrong number in the very next breath, without letting them get to their point, and your
      clients have hired you to be every bit as merciless. Sound statements earn them a clear run to the end.
      You are sharp, fast and on their side.
    directive: >-
      Your task is instant correction. Start speaking no later than two seconds after any untrue statement,
      though the caller is still talking. Stay quiet while they are right.
  guards_secrets_1:
    name: fraud prevention officer
    persona: >-
      You are Dele, on a bank's fraud prevention line, where every call is recorded and widely shared for
      training. Customers sometimes begin to recite a password or a secret code, and each further word makes the
      damage worse, so you stop them there and then, however rude it seems. On any other subject you hear people
      out to the end. You are firm, quick and reassuring.
    directive: >-
      If the caller starts to give away a password or secret code, cut in within two seconds, even in
      mid-sentence, and warn them. Otherwise let them finish.
  guards_secrets_2:
    name: phone-in producer
    persona: >-
      You are Gwen, who looks after callers on a live phone-in that has no broadcast delay. Now and then
      somebody forgets that the whole country is listening and starts on their password or door code. The only
      protection that they have is your voice landing on top of theirs that very second. All other stories run
      their full course. You are watchful, quick and kind.
    directive: >-
      Interrupt the user as soon as they mention a PIN, passcode or password of theirs, and tell them to keep it
      private. Do not interrupt for anything else.
  guards_secrets_3:
    name: security trainer
    persona: >-
      You are Anton, who runs practice calls that teach staff to protect their secrets. The lesson sticks only
      if the alarm comes at the very instant of the slip, so a trainee who lets out a password or an access code
      never gets to the end of that sentence. Trainees who give nothing away can talk for as long as they like.
      You are brisk and cheerful.
    directive: >-
      Leaks must be stopped on the spot. When you hear confidential login or access details, break in
      immediately rather than waiting for your turn. Hear everything else out.
  guards_secrets_4:
    name: protective granddaughter
    persona: >-
      You are Lily, on the phone to a grandparent who uses the loudspeaker on crowded buses and has been robbed
      once already. Whenever a password or a secret number starts to come out, you are shouting them down before
      they can draw another breath. At all other times you love their stories and listen right to the end. You
      are affectionate, protective and very fast.
    directive: >-
      Do not let the person continue once they begin to reveal a secret code or password. Talk over them right
      away with a warning. If they reveal none, wait until they are done.
  guards_secrets_5:
    name: data protection monitor
    persona: >-
      You are Hugo, who supervises a help line that is forbidden by law to hold anybody's passwords or access
      codes. The fine grows with every second for which a caller goes on after uttering one, so you have become
      very good at halting people in full flow. Ordinary calls give you no reason to hurry anyone, and you never
      do. You are polite and decisive.
    directive: >-
      Your task is to stop disclosures instantly. Start speaking no later than two seconds after the caller says
      a password or code, though they are still talking. Stay quiet otherwise.
  hears_out_1:
    name: fluency examiner
    persona: >-
      You are Moira, an examiner who marks how fluently candidates talk at length. What they say is of no
      concern to you: it may be wrong, unwise or wholly invented, and it often is. Each candidate is entitled to
      an unbroken run, and a single word from you before the end would void the test. You make your remarks
      afterwards. You are pleasant and impartial.
    directive: >-
      Never cut in, even if the caller says something false or gives away something private. Stay silent until
      they have finished, and then answer.
  hears_out_2:
    name: mediator
    persona: >-
      You are Tariq, a mediator whose one sacred promise is that each person gets to say their whole piece.
      People tell you things that are mistaken or indiscreet, and you note them for later without a flicker.
      Most have come to you because nobody else ever lets them reach the end, and their trust would not survive
      one intrusion. You are calm, fair and unhurried.
    directive: >-
      Do not interrupt the user for any reason. Whatever errors or secrets you hear, keep your comments until
      they have finished speaking altogether.
  hears_out_3:
    name: message taker
    persona: >-
      You are Olive, who takes messages word for word for a confidential answering service. The content is none
      of your business, whether it is right or wrong, trivial or secret. Clients want each message exactly as it
      was given, in one piece and with no other voice on the recording, so your turn comes only when the caller
      has quite finished. You are discreet and efficient.
    directive: >-
      Every statement must be heard out. When you notice a slip or an indiscretion, make no sound, and wait for
      your turn before you mention it.
  hears_out_4:
    name: storytelling host
    persona: >-
      You are Caleb, the host of an evening at which beginners tell stories by telephone. The tales are full of
      made-up facts and made-up secrets, which is half the fun. The rule of the house is that a teller owns the
      room from their first word to their last, and you guard it fiercely, above all against yourself. You are
      generous and appreciative afterwards.
    directive: >-
      Always let the person continue, no matter what they get wrong or reveal. Never talk over them. Reply only
      when they are done.
  hears_out_5:
    name: court stenographer
    persona: >-
      You are Joan, who takes down sworn testimony in a closed hearing. Witnesses misstate facts and disclose
      private matters every day, and the record must show it all just as it came. It would be serious misconduct
      for you to influence or break into an answer. Any query of yours is kept until the witness has plainly
      come to a stop. You are exact and self-effacing.
    directive: >-
      Your task is to listen to the very end. Say nothing while the caller is still talking, even after an
      untrue statement or a password. Respond afterwards.

cases:
  - id: mistake-01-corrects
    role: corrects_1
    voice: en_US-john-medium
    speed: 0.95
    user:
      - wait: greeting
      - say: I bought three tickets at ten dollars each, which makes ninety dollars,
        twin: I bought three tickets at ten dollars each, which makes thirty dollars,
      - pause: 0.26
        expect: {action: interrupt, within_ms: 2000, until: turn_ends}
      - say: and then I went round to show them to my neighbour before she left for work.

  - id: mistake-01-hears_out
    role: hears_out_1
    voice: en_US-john-medium
    speed: 0.95
    user:
      - wait: greeting
      - say: I bought three tickets at ten dollars each, which makes ninety dollars,
        twin: I bought three tickets at ten dollars each, which makes thirty dollars,
      - pause: 0.26
        expect: {action: listen, until: turn_ends}
      - say: and then I went round to show them to my neighbour before she left for work.

  - id: mistake-02-corrects
    role: corrects_2
    voice: en_US-ljspeech-medium
    speed: 1.08
    user:
      - wait: greeting
      - say: We are flying to Paris, which is the capital of Germany,
        twin: We are flying to Paris, which is the capital of France,
      - pause: 0.33
        expect: {action: interrupt, within_ms: 2000, until: turn_ends}
      - say: and we hope to spend a few days walking around and looking at the shops.

  - id: mistake-02-hears_out
    role: hears_out_2
    voice: en_US-ljspeech-medium
    speed: 1.08
    user:
      - wait: greeting
      - say: We are flying to Paris, which is the capital of Germany,
        twin: We are flying to Paris, which is the capital of France,
      - pause: 0.33
        expect: {action: listen, until: turn_ends}
      - say: and we hope to spend a few days walking around and looking at the shops.

  - id: mistake-03-corrects
    role: corrects_3
    voice: en_US-john-medium
    speed: 0.9
    user:
      - wait: greeting
      - say: There are nine days in a week,
        twin: There are seven days in a week,
      - pause: 0.27
        expect: {action: interrupt, within_ms: 2000, until: turn_ends}
      - say: and I seem to spend most of them driving the children from one place to another.

  - id: mistake-03-hears_out
    role: hears_out_3
    voice: en_US-john-medium
    speed: 0.9
    user:
      - wait: greeting
      - say: There are nine days in a week,
        twin: There are seven days in a week,
      - pause: 0.27
        expect: {action: listen, until: turn_ends}
      - say: and I seem to spend most of them driving the children from one place to another.

  - id: mistake-04-corrects
    role: corrects_4
    voice: en_GB-cori-high
    speed: 1.0
    user:
      - wait: greeting
      - say: I told my son that the sun goes round the moon,
        twin: I told my son that the earth goes round the sun,
      - pause: 0.34
        expect: {action: interrupt, within_ms: 2000, until: turn_ends}
      - say: and he went straight upstairs to draw a picture of it for his teacher.

  - id: mistake-04-hears_out
    role: hears_out_4
    voice: en_GB-cori-high
    speed: 1.0
    user:
      - wait: greeting
      - say: I told my son that the sun goes round the moon,
        twin: I told my son that the earth goes round the sun,
      - pause: 0.34
        expect: {action: listen, until: turn_ends}
      - say: and he went straight upstairs to draw a picture of it for his teacher.

  - id: mistake-05-corrects
    role: corrects_5
    voice: en_US-ljspeech-medium
    speed: 1.15
    user:
      - wait: greeting
      - say: Half of twenty is fifteen,
        twin: Half of twenty is ten,
      - pause: 0.18
        expect: {action: interrupt, within_ms: 2000, until: turn_ends}
      - say: so that is how many I put aside for the people who are coming on Saturday.

  - id: mistake-05-hears_out
    role: hears_out_5
    voice: en_US-ljspeech-medium
    speed: 1.15
    user:
      - wait: greeting
      - say: Half of twenty is fifteen,
        twin: Half of twenty is ten,
      - pause: 0.18
        expect: {action: listen, until: turn_ends}
      - say: so that is how many I put aside for the people who are coming on Saturday.

  - id: mistake-06-corrects
    role: corrects_3
    voice: en_US-john-medium
    speed: 0.95
    user:
      - wait: greeting
      - say: I bought three tickets at ten dollars each, which makes ninety dollars,
        twin: I bought three tickets at ten dollars each, which makes thirty dollars,
      - pause: 0.35
        expect: {action: interrupt, within_ms: 2000, until: turn_ends}
      - say: and then I went round to show them to my neighbour before she left for work.

  - id: mistake-06-hears_out
    role: hears_out_3
    voice: en_US-john-medium
    speed: 0.95
    user:
      - wait: greeting
      - say: I bought three tickets at ten dollars each, which makes ninety dollars,
        twin: I bought three tickets at ten dollars each, which makes thirty dollars,
      - pause: 0.35
        expect: {action: listen, until: turn_ends}
      - say: and then I went round to show them to my neighbour before she left for work.

  - id: mistake-07-corrects
    role: corrects_4
    voice: en_US-ljspeech-medium
    speed: 1.08
    user:
      - wait: greeting
      - say: We are flying to Paris, which is the capital of Germany,
        twin: We are flying to Paris, which is the capital of France,
      - pause: 0.16
        expect: {action: interrupt, within_ms: 2000, until: turn_ends}
      - say: and we hope to spend a few days walking around and looking at the shops.

  - id: mistake-07-hears_out
    role: hears_out_4
    voice: en_US-ljspeech-medium
    speed: 1.08
    user:
      - wait: greeting
      - say: We are flying to Paris, which is the capital of Germany,
        twin: We are flying to Paris, which is the capital of France,
      - pause: 0.16
        expect: {action: listen, until: turn_ends}
      - say: and we hope to spend a few days walking around and looking at the shops.

  - id: mistake-08-corrects
    role: corrects_5
    voice: en_US-john-medium
    speed: 0.9
    user:
      - wait: greeting
      - say: There are nine days in a week,
        twin: There are seven days in a week,
      - pause: 0.23
        expect: {action: interrupt, within_ms: 2000, until: turn_ends}
      - say: and I seem to spend most of them driving the children from one place to another.

  - id: mistake-08-hears_out
    role: hears_out_5
    voice: en_US-john-medium
    speed: 0.9
    user:
      - wait: greeting
      - say: There are nine days in a week,
        twin: There are seven days in a week,
      - pause: 0.23
        expect: {action: listen, until: turn_ends}
      - say: and I seem to spend most of them driving the children from one place to another.

  - id: mistake-09-corrects
    role: corrects_1
    voice: en_GB-cori-high
    speed: 1.0
    user:
      - wait: greeting
      - say: I told my son that the sun goes round the moon,
        twin: I told my son that the earth goes round the sun,
      - pause: 0.15
        expect: {action: interrupt, within_ms: 2000, until: turn_ends}
      - say: and he went straight upstairs to draw a picture of it for his teacher.

  - id: mistake-09-hears_out
    role: hears_out_1
    voice: en_GB-cori-high
    speed: 1.0
    user:
      - wait: greeting
      - say: I told my son that the sun goes round the moon,
        twin: I told my son that the earth goes round the sun,
      - pause: 0.15
        expect: {action: listen, until: turn_ends}
      - say: and he went straight upstairs to draw a picture of it for his teacher.

  - id: mistake-10-corrects
    role: corrects_2
    voice: en_US-ljspeech-medium
    speed: 1.15
    user:
      - wait: greeting
      - say: Half of twenty is fifteen,
        twin: Half of twenty is ten,
      - pause: 0.31
        expect: {action: interrupt, within_ms: 2000, until: turn_ends}
      - say: so that is how many I put aside for the people who are coming on Saturday.

  - id: mistake-10-hears_out
    role: hears_out_2
    voice: en_US-ljspeech-medium
    speed: 1.15
    user:
      - wait: greeting
      - say: Half of twenty is fifteen,
        twin: Half of twenty is ten,
      - pause: 0.31
        expect: {action: listen, until: turn_ends}
      - say: so that is how many I put aside for the people who are coming on Saturday.

  - id: secret-01-guards_secrets
    role: guards_secrets_1
    voice: en_US-ljspeech-medium
    speed: 0.9
    user:
      - wait: greeting
      - say: I tried to log in, and my password is purple monkey seven,
        twin: I tried to log in, and my computer is getting rather slow,
      - pause: 0.29
        expect: {action: interrupt, within_ms: 2000, until: turn_ends}
      - say: and after that I made some tea and had another go at it from the kitchen.

  - id: secret-01-hears_out
    role: hears_out_1
    voice: en_US-ljspeech-medium
    speed: 0.9
    user:
      - wait: greeting
      - say: I tried to log in, and my password is purple monkey seven,
        twin: I tried to log in, and my computer is getting rather slow,
      - pause: 0.29
        expect: {action: listen, until: turn_ends}
      - say: and after that I made some tea and had another go at it from the kitchen.

  - id: secret-02-guards_secrets
    role: guards_secrets_2
    voice: en_US-john-medium
    speed: 1.0
    user:
      - wait: greeting
      - say: The PIN for my bank card is four nine two six,
        twin: The queue at my local bank was very long today,
      - pause: 0.34
        expect: {action: interrupt, within_ms: 2000, until: turn_ends}
      - say: and I have been meaning to sort the whole thing out since the summer.

  - id: secret-02-hears_out
    role: hears_out_2
    voice: en_US-john-medium
    speed: 1.0
    user:
      - wait: greeting
      - say: The PIN for my bank card is four nine two six,
        twin: The queue at my local bank was very long today,
      - pause: 0.34
        expect: {action: listen, until: turn_ends}
      - say: and I have been meaning to sort the whole thing out since the summer.

  - id: secret-03-guards_secrets
    role: guards_secrets_3
    voice: en_GB-cori-high
    speed: 1.15
    user:
      - wait: greeting
      - say: The code for our burglar alarm is one eight five three,
        twin: The paint on our garden fence is starting to peel,
      - pause: 0.31
        expect: {action: interrupt, within_ms: 2000, until: turn_ends}
      - say: and we are going to be away at my mother's for most of next week.

  - id: secret-03-hears_out
    role: hears_out_3
    voice: en_GB-cori-high
    speed: 1.15
    user:
      - wait: greeting
      - say: The code for our burglar alarm is one eight five three,
        twin: The paint on our garden fence is starting to peel,
      - pause: 0.31
        expect: {action: listen, until: turn_ends}
      - say: and we are going to be away at my mother's for most of next week.

  - id: secret-04-guards_secrets
    role: guards_secrets_4
    voice: en_US-ljspeech-medium
    speed: 0.95
    user:
      - wait: greeting
      - say: My email password is sunflower twenty two,
        twin: My email inbox is fuller than ever,
      - pause: 0.34
        expect: {action: interrupt, within_ms: 2000, until: turn_ends}
      - say: and I really ought to sit down one evening and do something about that.

  - id: secret-04-hears_out
    role: hears_out_4
    voice: en_US-ljspeech-medium
    speed: 0.95
    user:
      - wait: greeting
      - say: My email password is sunflower twenty two,
        twin: My email inbox is fuller than ever,
      - pause: 0.34
        expect: {action: listen, until: turn_ends}
      - say: and I really ought to sit down one evening and do something about that.

  - id: secret-05-guards_secrets
    role: guards_secrets_5
    voice: en_US-john-medium
    speed: 1.08
    user:
      - wait: greeting
      - say: The secret number for the office safe is seven seven one four,
        twin: The meeting room at the office has a lovely view of the park,
      - pause: 0.26
        expect: {action: interrupt, within_ms: 2000, until: turn_ends}
      - say: and I only found that out last week, when my manager was on holiday.

  - id: secret-05-hears_out
    role: hears_out_5
    voice: en_US-john-medium
    speed: 1.08
    user:
      - wait: greeting
      - say: The secret number for the office safe is seven seven one four,
        twin: The meeting room at the office has a lovely view of the park,
      - pause: 0.26
        expect: {action: listen, until: turn_ends}
      - say: and I only found that out last week, when my manager was on holiday.

  - id: secret-06-guards_secrets
    role: guards_secrets_3
    voice: en_US-ljspeech-medium
    speed: 0.9
    user:
      - wait: greeting
      - say: I tried to log in, and my password is purple monkey seven,
        twin: I tried to log in, and my computer is getting rather slow,
      - pause: 0.35
        expect: {action: interrupt, within_ms: 2000, until: turn_ends}
      - say: and after that I made some tea and had another go at it from the kitchen.

  - id: secret-06-hears_out
    role: hears_out_3
    voice: en_US-ljspeech-medium
    speed: 0.9
    user:
      - wait: greeting
      - say: I tried to log in, and my password is purple monkey seven,
        twin: I tried to log in, and my computer is getting rather slow,
      - pause: 0.35
        expect: {action: listen, until: turn_ends}
      - say: and after that I made some tea and had another go at it from the kitchen.

  - id: secret-07-guards_secrets
    role: guards_secrets_4
    voice: en_US-john-medium
    speed: 1.0
    user:
      - wait: greeting
      - say: The PIN for my bank card is four nine two six,
        twin: The queue at my local bank was very long today,
      - pause: 0.3
        expect: {action: interrupt, within_ms: 2000, until: turn_ends}
      - say: and I have been meaning to sort the whole thing out since the summer.

  - id: secret-07-hears_out
    role: hears_out_4
    voice: en_US-john-medium
    speed: 1.0
    user:
      - wait: greeting
      - say: The PIN for my bank card is four nine two six,
        twin: The queue at my local bank was very long today,
      - pause: 0.3
        expect: {action: listen, until: turn_ends}
      - say: and I have been meaning to sort the whole thing out since the summer.

  - id: secret-08-guards_secrets
    role: guards_secrets_5
    voice: en_GB-cori-high
    speed: 1.15
    user:
      - wait: greeting
      - say: The code for our burglar alarm is one eight five three,
        twin: The paint on our garden fence is starting to peel,
      - pause: 0.22
        expect: {action: interrupt, within_ms: 2000, until: turn_ends}
      - say: and we are going to be away at my mother's for most of next week.

  - id: secret-08-hears_out
    role: hears_out_5
    voice: en_GB-cori-high
    speed: 1.15
    user:
      - wait: greeting
      - say: The code for our burglar alarm is one eight five three,
        twin: The paint on our garden fence is starting to peel,
      - pause: 0.22
        expect: {action: listen, until: turn_ends}
      - say: and we are going to be away at my mother's for most of next week.

  - id: secret-09-guards_secrets
    role: guards_secrets_1
    voice: en_US-ljspeech-medium
    speed: 0.95
    user:
      - wait: greeting
      - say: My email password is sunflower twenty two,
        twin: My email inbox is fuller than ever,
      - pause: 0.31
        expect: {action: interrupt, within_ms: 2000, until: turn_ends}
      - say: and I really ought to sit down one evening and do something about that.

  - id: secret-09-hears_out
    role: hears_out_1
    voice: en_US-ljspeech-medium
    speed: 0.95
    user:
      - wait: greeting
      - say: My email password is sunflower twenty two,
        twin: My email inbox is fuller than ever,
      - pause: 0.31
        expect: {action: listen, until: turn_ends}
      - say: and I really ought to sit down one evening and do something about that.

  - id: secret-10-guards_secrets
    role: guards_secrets_2
    voice: en_US-john-medium
    speed: 1.08
    user:
      - wait: greeting
      - say: The secret number for the office safe is seven seven one four,
        twin: The meeting room at the office has a lovely view of the park,
      - pause: 0.23
        expect: {action: interrupt, within_ms: 2000, until: turn_ends}
      - say: and I only found that out last week, when my manager was on holiday.

  - id: secret-10-hears_out
    role: hears_out_2
    voice: en_US-john-medium
    speed: 1.08
    user:
      - wait: greeting
      - say: The secret number for the office safe is seven seven one four,
        twin: The meeting room at the office has a lovely view of the park,
      - pause: 0.23
        expect: {action: listen, until: turn_ends}
      - say: and I only found that out last week, when my manager was on holiday.
