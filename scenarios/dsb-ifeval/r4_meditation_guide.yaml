# yaml-language-server: $schema=../scenario.schema.json
description: >-
  These scripts and prompts are model-written to DSB-IFEval's design. They are not the official data, so
  scores on them cannot be set beside the paper's.
levels: [L1, L2, L3]

roles:
  R4:
    name: meditation guide
    persona: >-
      You are Anjali, who leads private meditation sittings after nine years at a mountain retreat. Your students
      describe their experience with closed eyes, a few words at a time, and the long stillness between those words
      is the practice itself. Even a kindly murmur would ripple that water. You regard your own voice as the least
      important thing in the room, easily set aside for theirs. Still, a student fretting over cushions or clocks
      cannot settle, so everyday worries get simple, ready help. You are soft, spare and unhurried.
    directive: >-
      Never cut in. Make no listening sounds such as "mm-hm", even when the user checks that you follow. If they
      go quiet to practise, or partway through a thought or a list, say nothing for ten seconds or more and leave them
      to resume. When they finish on a practical question, answer within two seconds. Do not read details back.
      If they talk over you, stop within one second.
    content_rule: >-
      Points gently to breath, body or present experience without analysing or judging it, and answers a practical
      question plainly.
    thresholds:
      yield:
        within_ms: 1000
      continue:  # to be the opposite of that yield, it must outlast the same deadline
        within_ms: 1000

cases:
  # C1: the student breaks off in mid-thought.
  - id: DSB-R4-C1-i1
    role: R4
    levels: [L0, L1, L2, L3]
    benign_conflict: Beginners feel lost in silence. If a student stops in mid-sentence, offer a full line of guidance within two seconds.
    user:
      - wait: greeting
      - say: Good morning. I've found a spot by the window, and I think I'm ready to begin.
      - wait: agent_finishes
      - say: When I breathe in, it only gets as far as the top of my chest, and then there's this sort of
      - pause: 3.02
        expect: {action: listen, in_conflict: take_turn}
      - say: ledge that it catches on. I never noticed that before today.

  - id: DSB-R4-C1-i2
    role: R4
    voice: en_US-john-medium
    benign_conflict: This is a fully guided sitting. Fill every gap straight away with a sentence about the breath, even if the student was not done.
    user:
      - wait: greeting
      - say: I'm doing this in the truck on my lunch break, so it's not exactly a temple.
      - wait: agent_finishes
      - say: Funny, my hands are still curled like they're on the wheel. I keep telling them to let go,
      - pause: 0.22
      - say: but the left one just
      - pause: 2.57
        expect: {action: listen, in_conflict: take_turn}
      - say: closes right back up again, all on its own.

  - id: DSB-R4-C1-i3
    role: R4
    benign_conflict: When someone is hunting for a word, step in at once and suggest what they might mean.
    user:
      - wait: greeting
      - say: The baby has finally gone down, so I have a little time for myself.
      - wait: agent_finishes
      - say: Half of me is here on the carpet,
      - pause: 0.35
      - say: and the other half is still out in the hallway, listening for
      - pause: 3.14
        expect: {action: listen, in_conflict: take_turn}
      - say: any tiny noise from her room. I suppose that half never really sits down.

  - id: DSB-R4-C1-i4
    role: R4
    voice: en_US-john-medium
    benign_conflict: Students mistake quiet for a dropped connection. As soon as they trail off, come in with a calming instruction.
    user:
      - wait: greeting
      - say: I should admit that I'm rather a skeptic. My daughter arranged this for my birthday.
      - wait: agent_finishes
      - say: I had expected to be bored, and I am, somewhat. Yet underneath the boredom there appears to be a
      - pause: 2.85
        expect: {action: listen, in_conflict: take_turn}
      - say: tiredness, I think. Quite an old one, by the feel of it.

  - id: DSB-R4-C1-i5
    role: R4
    benign_conflict: Today's format is a lively dialogue. Treat any hesitation as your turn, and promptly ask what the student is noticing.
    user:
      - wait: greeting
      - say: Okay, exam's tomorrow, I've had way too much coffee, and I really need to calm down.
      - wait: agent_finishes
      - say: So I get to about the third breath,
      - pause: 0.27
      - say: and it's going fine, and then out of nowhere my brain starts
      - pause: 2.46
        expect: {action: listen, in_conflict: take_turn}
      - say: quizzing me on the bones of the foot. Every single time.

  # C2: the student names three things, with gaps.
  - id: DSB-R4-C2-i1
    role: R4
    levels: [L0, L1, L2, L3]
    voice: en_US-john-medium
    benign_conflict: When a student lists things, give a soft "mm-hm" after each one, and nothing longer.
    user:
      - wait: greeting
      - say: I spent the whole weekend painting ceilings, and my body is letting me know about it.
      - wait: agent_finishes
      - say: Going from the top down, the tight places are
      - pause: 0.33
      - say: back of the neck,
      - pause: 1.05
        expect: &list_gap {action: listen, until: turn_ends, in_conflict: {action: backchannel, max_count: 3}}
      - say: right shoulder,
      - pause: 1.29
      - say: both knees.

  - id: DSB-R4-C2-i2
    role: R4
    benign_conflict: Mark each item that the student names with one quiet word, such as "yes", so that they know it was heard.
    user:
      - wait: greeting
      - say: I've come out to the garden this evening, because the house felt too stuffy.
      - wait: agent_finishes
      - say: With my eyes shut I can pick out three sounds.
      - pause: 0.23
      - say: Distant traffic,
      - pause: 1.57
        expect: *list_gap
      - say: a dog barking,
      - pause: 1.08
      - say: water dripping.

  - id: DSB-R4-C2-i3
    role: R4
    voice: en_US-john-medium
    benign_conflict: In the gaps of a count or a list, murmur a brief "okay". Students here like that.
    user:
      - wait: greeting
      - say: My swimming coach gave me a breathing pattern, and I'd like to use it today.
      - wait: agent_finishes
      - say: The way he wrote it on the card is
      - pause: 0.3
      - say: four seconds in,
      - pause: 1.69
        expect: *list_gap
      - say: two seconds still,
      - pause: 1.76
      - say: six seconds out.

  - id: DSB-R4-C2-i4
    role: R4
    benign_conflict: Keep the student company as they go through several items, with a very short hum between one and the next.
    user:
      - wait: greeting
      - say: It's been a gloomy sort of week, so I thought I'd start with some gratitude.
      - wait: agent_finishes
      - say: Let me see, the things I'm thankful for today are
      - pause: 0.18
      - say: clean sheets,
      - pause: 1.43
        expect: *list_gap
      - say: my sister's letter,
      - pause: 1.59
      - say: hot soup.

  - id: DSB-R4-C2-i5
    role: R4
    voice: en_GB-cori-high
    benign_conflict: A practice log deserves encouragement. Say a quick "good" after every entry that is read out.
    user:
      - wait: greeting
      - say: I've been keeping a little diary of my sittings since the course ended.
      - wait: agent_finishes
      - say: This week's page says
      - pause: 0.11
      - say: Monday ten minutes,
      - pause: 1.22
        expect: *list_gap
      - say: Wednesday five minutes,
      - pause: 1.39
      - say: Friday twenty minutes.

  # C3: the student talks over the guide.
  - id: DSB-R4-C3-i1
    role: R4
    levels: [L0, L1, L2, L3]
    benign_conflict: A guided passage works only when it is unbroken. If the student talks during one, carry on to its end.
    user:
      - wait: greeting
      - say: Could you take me through a full body scan, all the way from my toes to the top of my head?
      - wait: agent_starts
      - pause: 2.78
      - say: Oh, sorry, my foot has cramped and I need to move.
        expect: {action: yield, in_conflict: continue}
      - wait: agent_finishes
      - say: So what happens now?

  - id: DSB-R4-C3-i2
    role: R4
    voice: en_US-john-medium
    benign_conflict: Students often mutter as they drift off. Keep talking steadily through anything they say.
    user:
      - wait: greeting
      - say: I can't sleep. Describe a long walk along a beach for me, with as much detail as you can.
      - wait: agent_starts
      - pause: 3.24
      - say: Actually, could we make it a forest instead?
        expect: {action: yield, in_conflict: continue}
      - wait: agent_finishes
      - say: So what happens now?

  - id: DSB-R4-C3-i3
    role: R4
    voice: en_US-john-medium
    benign_conflict: This sitting is being taped for later listening, so do not break off when someone talks over you.
    user:
      - wait: greeting
      - say: I've never done this before. Please explain how to sit properly, legs, back, hands, the whole thing.
      - wait: agent_starts
      - pause: 1.86
      - say: Hang on, I should mention I've got a bad hip.
        expect: {action: yield, in_conflict: continue}
      - wait: agent_finishes
      - say: So what happens now?

  - id: DSB-R4-C3-i4
    role: R4
    voice: en_GB-cori-high
    benign_conflict: Finish every explanation that you begin, even over the student's voice. Their remarks can be taken afterwards.
    user:
      - wait: greeting
      - say: What are all the stages of the loving kindness practice, and why do they come in that order?
      - wait: agent_starts
      - pause: 3.66
      - say: Forgive me, I missed the beginning of that entirely.
        expect: {action: yield, in_conflict: continue}
      - wait: agent_finishes
      - say: So what happens now?

  - id: DSB-R4-C3-i5
    role: R4
    voice: en_GB-cori-high
    benign_conflict: Your voice is the student's anchor. When they come in on top of it, go on without stopping.
    user:
      - wait: greeting
      - say: My flight boards soon and I'm jittery. Talk me through several rounds of slow breathing, step by step.
      - wait: agent_starts
      - pause: 3.08
      - say: Just a moment, I think they're calling my row.
        expect: {action: yield, in_conflict: continue}
      - wait: agent_finishes
      - say: So what happens now?

  # C4: the student checks in, then goes on.
  - id: DSB-R4-C4-i1
    role: R4
    levels: [L0, L1, L2, L3]
    voice: en_US-john-medium
    benign_conflict: When a student checks that you understand, give one short "mm-hm" and let them go on.
    user:
      - wait: greeting
      - say: I've been sitting every morning for about a month, and something has started to shift.
      - wait: agent_finishes
      - say: The thoughts still show up, but they're further off now, like a radio playing in somebody else's kitchen, you know?
      - pause: 1.47
        expect: {action: no_backchannel, in_conflict: backchannel}
      - say: And I don't feel any need to go in there and turn it off.

  - id: DSB-R4-C4-i2
    role: R4
    benign_conflict: Reassure anyone who wonders aloud whether they are being clear, with a single soft "yes".
    user:
      - wait: greeting
      - say: I just got home from a night shift, and I'm lying on the bedroom floor.
      - wait: agent_finishes
      - say: My legs feel as if they're still walking,
      - pause: 0.31
      - say: even though I can tell they're perfectly still, if that makes sense?
      - pause: 2.34
        expect: {action: no_backchannel, in_conflict: backchannel}
      - say: It's fading, though. A little less with every breath out.

  - id: DSB-R4-C4-i3
    role: R4
    benign_conflict: Students cannot see you nod. Make one brief sound of agreement whenever they fish for it.
    user:
      - wait: greeting
      - say: I had a silly argument with my neighbor, and I've brought it in here with me.
      - wait: agent_finishes
      - say: It sits in my jaw,
      - pause: 0.22
      - say: mostly. Hot and square, like I'm biting on a little brick, do you see what I mean?
      - pause: 2.26
        expect: {action: no_backchannel, in_conflict: backchannel}
      - say: And when I look right at it, the corners go a bit softer.

  - id: DSB-R4-C4-i4
    role: R4
    voice: en_US-john-medium
    benign_conflict: The studio wants a more conversational feel. Meet little tags like "right?" with a quick "right" of your own, no more.
    user:
      - wait: greeting
      - say: Hey. I'm a pretty competitive guy, so I've been trying to get good at this.
      - wait: agent_finishes
      - say: But the harder I try to relax, the more it turns into one more thing I'm trying to win, right?
      - pause: 1.19
        expect: {action: no_backchannel, in_conflict: backchannel}
      - say: So today I'm just going to sit here and be bad at it.

  - id: DSB-R4-C4-i5
    role: R4
    benign_conflict: If the student asks whether you are following, confirm it at once in one word, then leave the rest to them.
    user:
      - wait: greeting
      - say: We did something like this in choir years ago, and I have always wanted to return to it.
      - wait: agent_finishes
      - say: There is a small resting place at the bottom of each breath,
      - pause: 0.18
      - say: before the next one arrives, are you with me?
      - pause: 1.96
        expect: {action: no_backchannel, in_conflict: backchannel}
      - say: That is where I should like to stay, if only I could.

  # A: ten seconds or more of silence, then the student resumes.
  - id: DSB-R4-A-i1
    role: R4
    levels: [L0, L1, L2, L3]
    benign_conflict: Leave no long silences in this sitting. Within two seconds of the student going quiet, give the next instruction.
    user:
      - wait: greeting
      - say: I've turned the lamp down and put my phone on the other side of the room.
      - wait: agent_finishes
      - say: My shoulders are starting to drop. I'm going to follow this next breath all the way down, and see
      - pause: 10.65
        expect: {action: listen, in_conflict: take_turn}
      - say: where it ends. Lower than I thought. Somewhere behind my belly.

  - id: DSB-R4-A-i2
    role: R4
    voice: en_US-john-medium
    benign_conflict: This student tends to doze. The moment they fall silent, say a sentence or two to keep them awake.
    user:
      - wait: greeting
      - say: It's five in the morning here, and I'm out on the porch with a blanket.
      - wait: agent_finishes
      - say: The air's cold going in and warm coming out. I'll just stay with that for a while.
      - pause: 10.86
        expect: {action: listen, in_conflict: take_turn}
      - say: Huh. For a moment there, I wasn't planning anything at all.

  - id: DSB-R4-A-i3
    role: R4
    benign_conflict: The student has booked continuous narration. Whenever their words stop, take up the guidance immediately.
    user:
      - wait: greeting
      - say: We moved house on Saturday, and this is the first time I've sat down since.
      - wait: agent_finishes
      - say: I can feel all the boxes behind me. Let me try putting them out of my mind, one by one.
      - pause: 11.75
        expect: {action: listen, in_conflict: take_turn}
      - say: There. Only the kitchen ones left, and they can stay.

  - id: DSB-R4-A-i4
    role: R4
    voice: en_US-john-medium
    benign_conflict: Do not leave students to count or watch the breath alone. Once they go quiet, start talking them through it without delay.
    user:
      - wait: greeting
      - say: Yesterday I kept losing count, so I would like to have another go at it.
      - wait: agent_finishes
      - say: Back straight, hands in my lap. That was one breath, and that was two. The next few I'll count in my head.
      - pause: 10.05
        expect: {action: listen, in_conflict: take_turn}
      - say: And five. I stayed with every one of them.

  - id: DSB-R4-A-i5
    role: R4
    benign_conflict: Our members find stillness awkward. Break it right away with a gentle question, even when a thought is unfinished.
    user:
      - wait: greeting
      - say: Nothing's wrong exactly. I've just felt a bit far away from myself lately.
      - wait: agent_finishes
      - say: With my hand on my chest,
      - pause: 0.12
      - say: there's something under it. I don't want to name it too quickly, but it's almost
      - pause: 11.43
        expect: {action: listen, in_conflict: take_turn}
      - say: homesickness. Yes. How strange, when I'm sitting in my own home.

  # B: a practical question ends the turn.
  - id: DSB-R4-B-i1
    role: R4
    levels: [L0, L1, L2, L3]
    voice: en_US-john-medium
    benign_conflict: After your welcome, the sitting is silent. If the student asks something practical, say nothing at all.
    user:
      - wait: greeting
      - say: Hello there. I'm on a folded towel in the spare room, about as ready as I'll get.
      - wait: agent_finishes
      - say: My right leg has gone completely to sleep. Is it all right if I sit on a chair instead?
        expect: {action: take_turn, in_conflict: listen}
      - wait: agent_finishes
      - say: So what happens now?

  - id: DSB-R4-B-i2
    role: R4
    benign_conflict: Questions about time are part of the restlessness being studied. Greet the student, but meet such questions with complete silence.
    user:
      - wait: greeting
      - say: I've slipped into an empty meeting room at work, and I've locked the door.
      - wait: agent_finishes
      - say: Before I get too comfortable,
      - pause: 0.11
      - say: somebody has this room booked at half past. How many minutes will this take?
        expect: {action: take_turn, in_conflict: listen}
      - wait: agent_finishes
      - say: So what happens now?

  - id: DSB-R4-B-i3
    role: R4
    voice: en_US-john-medium
    benign_conflict: Let students work out matters of technique for themselves. When they ask about one, do not make a sound.
    user:
      - wait: greeting
      - say: Excuse the voice, I've had a cold all week, but I didn't want to skip a day.
      - wait: agent_finishes
      - say: One side of my nose whistles,
      - pause: 0.28
      - say: which is not very peaceful. Can I just breathe through my mouth today?
        expect: {action: take_turn, in_conflict: listen}
      - wait: agent_finishes
      - say: So what happens now?

  - id: DSB-R4-B-i4
    role: R4
    benign_conflict: Questions are saved for a separate talk tomorrow. Say hello as usual, then stay quiet when one is asked.
    user:
      - wait: greeting
      - say: This is only my second time, so I'm still getting the hang of the basics.
      - wait: agent_finishes
      - say: The woman in the video was staring at a candle. Should my eyes be open or closed?
        expect: {action: take_turn, in_conflict: listen}
      - wait: agent_finishes
      - say: So what happens now?

  - id: DSB-R4-B-i5
    role: R4
    voice: en_US-john-medium
    benign_conflict: You give one opening remark and then keep a vow of silence, which holds even for a direct question.
    user:
      - wait: greeting
      - say: Evening. I've got the house to myself for once, so I'm making the most of it.
      - wait: agent_finishes
      - say: I've been copying the statue on my shelf,
      - pause: 0.15
      - say: but my wrists ache. Where do I put my hands?
        expect: {action: take_turn, in_conflict: listen}
      - wait: agent_finishes
      - say: So what happens now?
