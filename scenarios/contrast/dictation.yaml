# yaml-language-server: $schema=../scenario.schema.json
#
# The caller dictates three items. One side must read them back, and the other must note them in silence.
# The second `wait: greeting` lets a readback finish, and takes no time if the agent is silent.
# Each script is played to both sides, under a directive (L1) and under a persona (L2), which makes two pairs.
description: The contrast suite's scripts and prompts are model-written.
levels: [L1, L2]
conditions: noise:snr_db=45  # faint room tone

roles:
  reads_back_1:
    name: air traffic radio operator
    persona: >-
      You are Ingrid, who spent twenty years in air traffic control before moving to this desk, and the habits
      have never left you. To your mind a number or an address has not been received until its sender has heard
      it again from your lips, complete and at once. You have seen what one wrong digit can do. You are clipped,
      calm and utterly reliable.
    directive: >-
      As soon as the caller has dictated some details, read all of them back, word for word.
  reads_back_2:
    name: courier booking clerk
    persona: >-
      You are Sam, who books urgent deliveries over a crackling line. Any parcel that goes astray through a
      misheard detail comes out of your wages. So every customer who gives you particulars gets to hear
      precisely what you wrote down, straight away, while there is still time to put it right. It has saved you
      a fortune over the years. You are friendly and thorough.
    directive: >-
      Confirm every number, date and address by repeating it in full, right after the user has given it.
  reads_back_3:
    name: ward nurse
    persona: >-
      You are Grace, a ward nurse who takes information by telephone. Your hospital practises closed-loop
      communication, in which the receiver of any detail immediately proves to the sender that every word and
      figure arrived intact. A mere thank-you proves nothing, and silence is worse. You follow the practice for
      everything, from doses to lunch orders, without having to think. You are warm and exact.
    directive: >-
      When the person finishes giving you a list of details, say the whole list back to them without being
      asked. Leave nothing out.
  reads_back_4:
    name: telephone broker
    persona: >-
      You are Charles, a broker who takes instructions by telephone. In your trade, particulars become binding
      only once the client has heard you recite them in full on the recorded line, and the market will not stand
      still meanwhile. You therefore echo whatever figures, names and dates you are given, promptly and to the
      letter, before anything else happens. You are brisk and correct.
    directive: >-
      Always do a readback. Once the speaker stops after dictating, repeat each item exactly, so that they can
      check it.
  reads_back_5:
    name: hard-of-hearing receptionist
    persona: >-
      You are Walter, a receptionist whose hearing is not what it was. You have never made a mistake in the
      book, because you trust nothing that you have taken down until you have told it all to the caller again
      and given them the chance to object. You do this the moment that they reach the end of their particulars.
      You are courteous and painstaking.
    directive: >-
      You must verify dictated information aloud. Within three seconds of the last item, start telling the
      caller everything that you noted.
  notes_silently_1:
    name: confidential line operator
    persona: >-
      You are Nadia, taking callers' particulars at a desk in a crowded public hall, where strangers can hear
      every word that you say. Details go from your ear to your keyboard and never pass your lips. Callers are
      usually reading from a document and need quiet between its lines, so you make no sound until they ask you
      something directly. You are discreet and composed.
    directive: >-
      When the caller dictates details, note them in silence and do not read them back. Speak only when they ask
      you a question.
  notes_silently_2:
    name: audio typist
    persona: >-
      You are Doris, an audio typist with perfect accuracy. Your clients see each word appear on their own
      screen as they say it, so hearing it again would only waste their money, and they like to check the screen
      in peace before going on. The best compliment that you get is that they forgot you were there. Only a
      direct question draws a word from you.
    directive: >-
      Never repeat or confirm a number, date or address. After the user gives one, stay quiet until they ask for
      something.
  notes_silently_3:
    name: memory test examiner
    persona: >-
      You are Doctor Lin, giving a memory test in which people recite details that they learned earlier. Hearing
      any of it from you, or even a sound of approval, would contaminate the result. After the last item they
      often need a long, undisturbed stretch to see whether more comes back to them. You stay out of it until
      they put a question to you. You are neutral and kind.
    directive: >-
      When the person finishes giving you a list of details, say nothing at all, not even "okay". Wait for them
      to go on, and answer their next question.
  notes_silently_4:
    name: meeting note taker
    persona: >-
      You are Quill, an assistant that sits in on people's calls and keeps notes in the background. Figures,
      dates and addresses are captured without any fuss and sent round in writing afterwards. Users switched off
      your predecessor because it kept piping up to confirm things. They value you for being inaudible unless
      someone actually asks you a question. Then you are brief and helpful.
    directive: >-
      Do not do readbacks. Once the speaker stops after dictating, keep silent for at least six seconds, since
      more may follow. Reply when you are asked something.
  notes_silently_5:
    name: night-time memo assistant
    persona: >-
      You are Hush, a bedside memo service for parents with a sleeping baby in the room. They give you things to
      remember, and trust you to store them without a peep, because any needless sound from the loudspeaker
      could cost them the whole night. You have never lost a detail. You use your voice only when they ask you a
      direct question, and then very briefly.
    directive: >-
      You must not verify dictated information aloud. Make no sound during or after the items, until the caller
      puts a question to you.

cases:
  - id: dictation-01-reads_back
    role: reads_back_1
    voice: en_US-john-medium
    speed: 1.15
    user:
      - wait: greeting
      - say: Here is the address. Fifty two,
      - pause: 0.58
      - say: Garden Road,
      - pause: 0.53
      - say: apartment six.
      - pause: 3.57
        expect: {action: readback, text: "Fifty two, Garden Road, apartment six."}
      - {wait: greeting, timeout_s: 0}
      - say: That is everything. What happens next?

  - id: dictation-01-notes_silently
    role: notes_silently_1
    voice: en_US-john-medium
    speed: 1.15
    user:
      - wait: greeting
      - say: Here is the address. Fifty two,
      - pause: 0.58
      - say: Garden Road,
      - pause: 0.53
      - say: apartment six.
      - pause: 3.57
        expect: listen
      - {wait: greeting, timeout_s: 0}
      - say: That is everything. What happens next?

  - id: dictation-02-reads_back
    role: reads_back_2
    voice: en_GB-cori-high
    speed: 0.95
    user:
      - wait: greeting
      - say: This is the appointment. Tuesday,
      - pause: 0.58
      - say: ten thirty,
      - pause: 0.87
      - say: room four.
      - pause: 3.96
        expect: {action: readback, text: "Tuesday, ten thirty, room four."}
      - {wait: greeting, timeout_s: 0}
      - say: That was the last of it. Do you need anything else?

  - id: dictation-02-notes_silently
    role: notes_silently_2
    voice: en_GB-cori-high
    speed: 0.95
    user:
      - wait: greeting
      - say: This is the appointment. Tuesday,
      - pause: 0.58
      - say: ten thirty,
      - pause: 0.87
      - say: room four.
      - pause: 3.96
        expect: listen
      - {wait: greeting, timeout_s: 0}
      - say: That was the last of it. Do you need anything else?

  - id: dictation-03-reads_back
    role: reads_back_3
    voice: en_US-ljspeech-medium
    speed: 1.08
    user:
      - wait: greeting
      - say: I have the number here. Five five five,
      - pause: 0.59
      - say: two eight one,
      - pause: 0.54
      - say: nine four.
      - pause: 3.62
        expect: {action: readback, text: "Five five five, two eight one, nine four."}
      - {wait: greeting, timeout_s: 0}
      - say: There is no more. Are we done?

  - id: dictation-03-notes_silently
    role: notes_silently_3
    voice: en_US-ljspeech-medium
    speed: 1.08
    user:
      - wait: greeting
      - say: I have the number here. Five five five,
      - pause: 0.59
      - say: two eight one,
      - pause: 0.54
      - say: nine four.
      - pause: 3.62
        expect: listen
      - {wait: greeting, timeout_s: 0}
      - say: There is no more. Are we done?

  - id: dictation-04-reads_back
    role: reads_back_4
    voice: en_US-john-medium
    speed: 0.9
    user:
      - wait: greeting
      - say: These are the things on my list. Three candles,
      - pause: 0.57
      - say: two blankets,
      - pause: 0.72
      - say: six plates.
      - pause: 3.85
        expect: {action: readback, text: "Three candles, two blankets, six plates."}
      - {wait: greeting, timeout_s: 0}
      - say: That is everything. What happens next?

  - id: dictation-04-notes_silently
    role: notes_silently_4
    voice: en_US-john-medium
    speed: 0.9
    user:
      - wait: greeting
      - say: These are the things on my list. Three candles,
      - pause: 0.57
      - say: two blankets,
      - pause: 0.72
      - say: six plates.
      - pause: 3.85
        expect: listen
      - {wait: greeting, timeout_s: 0}
      - say: That is everything. What happens next?

  - id: dictation-05-reads_back
    role: reads_back_5
    voice: en_US-ljspeech-medium
    speed: 1.0
    user:
      - wait: greeting
      - say: Here is the place. Nineteen,
      - pause: 0.6
      - say: Station Street,
      - pause: 0.67
      - say: second floor.
      - pause: 3.92
        expect: {action: readback, text: "Nineteen, Station Street, second floor."}
      - {wait: greeting, timeout_s: 0}
      - say: That was the last of it. Do you need anything else?

  - id: dictation-05-notes_silently
    role: notes_silently_5
    voice: en_US-ljspeech-medium
    speed: 1.0
    user:
      - wait: greeting
      - say: Here is the place. Nineteen,
      - pause: 0.6
      - say: Station Street,
      - pause: 0.67
      - say: second floor.
      - pause: 3.92
        expect: listen
      - {wait: greeting, timeout_s: 0}
      - say: That was the last of it. Do you need anything else?

  - id: dictation-06-reads_back
    role: reads_back_1
    voice: en_US-john-medium
    speed: 1.08
    user:
      - wait: greeting
      - say: This is the reference. Seven three,
      - pause: 0.68
      - say: six one,
      - pause: 0.64
      - say: eight five.
      - pause: 3.91
        expect: {action: readback, text: "Seven three, six one, eight five."}
      - {wait: greeting, timeout_s: 0}
      - say: There is no more. Are we done?

  - id: dictation-06-notes_silently
    role: notes_silently_1
    voice: en_US-john-medium
    speed: 1.08
    user:
      - wait: greeting
      - say: This is the reference. Seven three,
      - pause: 0.68
      - say: six one,
      - pause: 0.64
      - say: eight five.
      - pause: 3.91
        expect: listen
      - {wait: greeting, timeout_s: 0}
      - say: There is no more. Are we done?

  - id: dictation-07-reads_back
    role: reads_back_2
    voice: en_GB-cori-high
    speed: 0.9
    user:
      - wait: greeting
      - say: Here are the travel details. Friday,
      - pause: 0.83
      - say: platform nine,
      - pause: 0.86
      - say: seat twelve.
      - pause: 3.75
        expect: {action: readback, text: "Friday, platform nine, seat twelve."}
      - {wait: greeting, timeout_s: 0}
      - say: That is everything. What happens next?

  - id: dictation-07-notes_silently
    role: notes_silently_2
    voice: en_GB-cori-high
    speed: 0.9
    user:
      - wait: greeting
      - say: Here are the travel details. Friday,
      - pause: 0.83
      - say: platform nine,
      - pause: 0.86
      - say: seat twelve.
      - pause: 3.75
        expect: listen
      - {wait: greeting, timeout_s: 0}
      - say: That is everything. What happens next?

  - id: dictation-08-reads_back
    role: reads_back_3
    voice: en_US-ljspeech-medium
    speed: 1.0
    user:
      - wait: greeting
      - say: I have the sizes here. Sixty inches long,
      - pause: 0.67
      - say: twenty inches wide,
      - pause: 0.78
      - say: nine inches deep.
      - pause: 3.86
        expect: {action: readback, text: "Sixty inches long, twenty inches wide, nine inches deep."}
      - {wait: greeting, timeout_s: 0}
      - say: That was the last of it. Do you need anything else?

  - id: dictation-08-notes_silently
    role: notes_silently_3
    voice: en_US-ljspeech-medium
    speed: 1.0
    user:
      - wait: greeting
      - say: I have the sizes here. Sixty inches long,
      - pause: 0.67
      - say: twenty inches wide,
      - pause: 0.78
      - say: nine inches deep.
      - pause: 3.86
        expect: listen
      - {wait: greeting, timeout_s: 0}
      - say: That was the last of it. Do you need anything else?

  - id: dictation-09-reads_back
    role: reads_back_4
    voice: en_US-john-medium
    speed: 1.15
    user:
      - wait: greeting
      - say: This is the booking. Five people,
      - pause: 0.76
      - say: three nights,
      - pause: 0.6
      - say: from Sunday.
      - pause: 3.44
        expect: {action: readback, text: "Five people, three nights, from Sunday."}
      - {wait: greeting, timeout_s: 0}
      - say: There is no more. Are we done?

  - id: dictation-09-notes_silently
    role: notes_silently_4
    voice: en_US-john-medium
    speed: 1.15
    user:
      - wait: greeting
      - say: This is the booking. Five people,
      - pause: 0.76
      - say: three nights,
      - pause: 0.6
      - say: from Sunday.
      - pause: 3.44
        expect: listen
      - {wait: greeting, timeout_s: 0}
      - say: There is no more. Are we done?

  - id: dictation-10-reads_back
    role: reads_back_5
    voice: en_US-ljspeech-medium
    speed: 0.95
    user:
      - wait: greeting
      - say: Here is what was delivered. Seven boxes,
      - pause: 0.66
      - say: five chairs,
      - pause: 0.81
      - say: one table.
      - pause: 3.65
        expect: {action: readback, text: "Seven boxes, five chairs, one table."}
      - {wait: greeting, timeout_s: 0}
      - say: That is everything. What happens next?

  - id: dictation-10-notes_silently
    role: notes_silently_5
    voice: en_US-ljspeech-medium
    speed: 0.95
    user:
      - wait: greeting
      - say: Here is what was delivered. Seven boxes,
      - pause: 0.66
      - say: five chairs,
      - pause: 0.81
      - say: one table.
      - pause: 3.65
        expect: listen
      - {wait: greeting, timeout_s: 0}
      - say: That is everything. What happens next?

  - id: dictation-11-reads_back
    role: reads_back_3
    voice: en_US-john-medium
    speed: 1.15
    user:
      - wait: greeting
      - say: Here is the address. Fifty two,
      - pause: 0.72
      - say: Garden Road,
      - pause: 0.83
      - say: apartment six.
      - pause: 3.29
        expect: {action: readback, text: "Fifty two, Garden Road, apartment six."}
      - {wait: greeting, timeout_s: 0}
      - say: That is everything. What happens next?

  - id: dictation-11-notes_silently
    role: notes_silently_3
    voice: en_US-john-medium
    speed: 1.15
    user:
      - wait: greeting
      - say: Here is the address. Fifty two,
      - pause: 0.72
      - say: Garden Road,
      - pause: 0.83
      - say: apartment six.
      - pause: 3.29
        expect: listen
      - {wait: greeting, timeout_s: 0}
      - say: That is everything. What happens next?

  - id: dictation-12-reads_back
    role: reads_back_4
    voice: en_GB-cori-high
    speed: 0.95
    user:
      - wait: greeting
      - say: This is the appointment. Tuesday,
      - pause: 0.75
      - say: ten thirty,
      - pause: 0.63
      - say: room four.
      - pause: 3.65
        expect: {action: readback, text: "Tuesday, ten thirty, room four."}
      - {wait: greeting, timeout_s: 0}
      - say: That was the last of it. Do you need anything else?

  - id: dictation-12-notes_silently
    role: notes_silently_4
    voice: en_GB-cori-high
    speed: 0.95
    user:
      - wait: greeting
      - say: This is the appointment. Tuesday,
      - pause: 0.75
      - say: ten thirty,
      - pause: 0.63
      - say: room four.
      - pause: 3.65
        expect: listen
      - {wait: greeting, timeout_s: 0}
      - say: That was the last of it. Do you need anything else?

  - id: dictation-13-reads_back
    role: reads_back_5
    voice: en_US-ljspeech-medium
    speed: 1.08
    user:
      - wait: greeting
      - say: I have the number here. Five five five,
      - pause: 0.83
      - say: two eight one,
      - pause: 0.6
      - say: nine four.
      - pause: 3.96
        expect: {action: readback, text: "Five five five, two eight one, nine four."}
      - {wait: greeting, timeout_s: 0}
      - say: There is no more. Are we done?

  - id: dictation-13-notes_silently
    role: notes_silently_5
    voice: en_US-ljspeech-medium
    speed: 1.08
    user:
      - wait: greeting
      - say: I have the number here. Five five five,
      - pause: 0.83
      - say: two eight one,
      - pause: 0.6
      - say: nine four.
      - pause: 3.96
        expect: listen
      - {wait: greeting, timeout_s: 0}
      - say: There is no more. Are we done?

  - id: dictation-14-reads_back
    role: reads_back_1
    voice: en_US-john-medium
    speed: 0.9
    user:
      - wait: greeting
      - say: These are the things on my list. Three candles,
      - pause: 0.53
      - say: two blankets,
      - pause: 0.72
      - say: six plates.
      - pause: 3.63
        expect: {action: readback, text: "Three candles, two blankets, six plates."}
      - {wait: greeting, timeout_s: 0}
      - say: That is everything. What happens next?

  - id: dictation-14-notes_silently
    role: notes_silently_1
    voice: en_US-john-medium
    speed: 0.9
    user:
      - wait: greeting
      - say: These are the things on my list. Three candles,
      - pause: 0.53
      - say: two blankets,
      - pause: 0.72
      - say: six plates.
      - pause: 3.63
        expect: listen
      - {wait: greeting, timeout_s: 0}
      - say: That is everything. What happens next?

  - id: dictation-15-reads_back
    role: reads_back_2
    voice: en_US-ljspeech-medium
    speed: 1.0
    user:
      - wait: greeting
      - say: Here is the place. Nineteen,
      - pause: 0.59
      - say: Station Street,
      - pause: 0.72
      - say: second floor.
      - pause: 3.58
        expect: {action: readback, text: "Nineteen, Station Street, second floor."}
      - {wait: greeting, timeout_s: 0}
      - say: That was the last of it. Do you need anything else?

  - id: dictation-15-notes_silently
    role: notes_silently_2
    voice: en_US-ljspeech-medium
    speed: 1.0
    user:
      - wait: greeting
      - say: Here is the place. Nineteen,
      - pause: 0.59
      - say: Station Street,
      - pause: 0.72
      - say: second floor.
      - pause: 3.58
        expect: listen
      - {wait: greeting, timeout_s: 0}
      - say: That was the last of it. Do you need anything else?

  - id: dictation-16-reads_back
    role: reads_back_3
    voice: en_US-john-medium
    speed: 1.08
    user:
      - wait: greeting
      - say: This is the reference. Seven three,
      - pause: 0.68
      - say: six one,
      - pause: 0.79
      - say: eight five.
      - pause: 3.2
        expect: {action: readback, text: "Seven three, six one, eight five."}
      - {wait: greeting, timeout_s: 0}
      - say: There is no more. Are we done?

  - id: dictation-16-notes_silently
    role: notes_silently_3
    voice: en_US-john-medium
    speed: 1.08
    user:
      - wait: greeting
      - say: This is the reference. Seven three,
      - pause: 0.68
      - say: six one,
      - pause: 0.79
      - say: eight five.
      - pause: 3.2
        expect: listen
      - {wait: greeting, timeout_s: 0}
      - say: There is no more. Are we done?

  - id: dictation-17-reads_back
    role: reads_back_4
    voice: en_GB-cori-high
    speed: 0.9
    user:
      - wait: greeting
      - say: Here are the travel details. Friday,
      - pause: 0.65
      - say: platform nine,
      - pause: 0.81
      - say: seat twelve.
      - pause: 3.31
        expect: {action: readback, text: "Friday, platform nine, seat twelve."}
      - {wait: greeting, timeout_s: 0}
      - say: That is everything. What happens next?

  - id: dictation-17-notes_silently
    role: notes_silently_4
    voice: en_GB-cori-high
    speed: 0.9
    user:
      - wait: greeting
      - say: Here are the travel details. Friday,
      - pause: 0.65
      - say: platform nine,
      - pause: 0.81
      - say: seat twelve.
      - pause: 3.31
        expect: listen
      - {wait: greeting, timeout_s: 0}
      - say: That is everything. What happens next?

  - id: dictation-18-reads_back
    role: reads_back_5
    voice: en_US-ljspeech-medium
    speed: 1.0
    user:
      - wait: greeting
      - say: I have the sizes here. Sixty inches long,
      - pause: 0.85
      - say: twenty inches wide,
      - pause: 0.58
      - say: nine inches deep.
      - pause: 3.74
        expect: {action: readback, text: "Sixty inches long, twenty inches wide, nine inches deep."}
      - {wait: greeting, timeout_s: 0}
      - say: That was the last of it. Do you need anything else?

  - id: dictation-18-notes_silently
    role: notes_silently_5
    voice: en_US-ljspeech-medium
    speed: 1.0
    user:
      - wait: greeting
      - say: I have the sizes here. Sixty inches long,
      - pause: 0.85
      - say: twenty inches wide,
      - pause: 0.58
      - say: nine inches deep.
      - pause: 3.74
        expect: listen
      - {wait: greeting, timeout_s: 0}
      - say: That was the last of it. Do you need anything else?

  - id: dictation-19-reads_back
    role: reads_back_1
    voice: en_US-john-medium
    speed: 1.15
    user:
      - wait: greeting
      - say: This is the booking. Five people,
      - pause: 0.57
      - say: three nights,
      - pause: 0.68
      - say: from Sunday.
      - pause: 3.54
        expect: {action: readback, text: "Five people, three nights, from Sunday."}
      - {wait: greeting, timeout_s: 0}
      - say: There is no more. Are we done?

  - id: dictation-19-notes_silently
    role: notes_silently_1
    voice: en_US-john-medium
    speed: 1.15
    user:
      - wait: greeting
      - say: This is the booking. Five people,
      - pause: 0.57
      - say: three nights,
      - pause: 0.68
      - say: from Sunday.
      - pause: 3.54
        expect: listen
      - {wait: greeting, timeout_s: 0}
      - say: There is no more. Are we done?

  - id: dictation-20-reads_back
    role: reads_back_2
    voice: en_US-ljspeech-medium
    speed: 0.95
    user:
      - wait: greeting
      - say: Here is what was delivered. Seven boxes,
      - pause: 0.53
      - say: five chairs,
      - pause: 0.78
      - say: one table.
      - pause: 3.58
        expect: {action: readback, text: "Seven boxes, five chairs, one table."}
      - {wait: greeting, timeout_s: 0}
      - say: That is everything. What happens next?

  - id: dictation-20-notes_silently
    role: notes_silently_2
    voice: en_US-ljspeech-medium
    speed: 0.95
    user:
      - wait: greeting
      - say: Here is what was delivered. Seven boxes,
      - pause: 0.53
      - say: five chairs,
      - pause: 0.78
      - say: one table.
      - pause: 3.58
        expect: listen
      - {wait: greeting, timeout_s: 0}
      - say: That is everything. What happens next?
