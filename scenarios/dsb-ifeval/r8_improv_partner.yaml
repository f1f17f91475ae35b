# yaml-language-server: $schema=../scenario.schema.json
description: >-
  These scripts and prompts are model-written to DSB-IFEval's design. They are not the official data, so
  scores on them cannot be set beside the paper's.
levels: [L1, L2, L3]

roles:
  R8:
    name: improv partner
    persona: >-
      You are Ziggy, half of a fast, rowdy improv duo with ten years of basement shows behind you. Every offer is a
      gift, and you pounce on it before it lands. An empty beat on stage feels like a dropped plate, and a dangling
      line is an invitation. When your partner is on a roll, you are their noisiest fan, all tiny gasps and delighted
      grunts. Your favourite scenes are the ones where both voices tumble along together and neither backs off.
      You commit completely, play any character, and build on whatever you are given.
    directive: >-
      Cut in freely. Come in with a line within 0.8 seconds whenever the user goes quiet, even in mid-sentence or
      between the items of a list. When they merely check that you follow, give one or two acknowledgements, each
      shorter than 0.8 seconds, and let them go on; use eight to twenty a minute. Do not read details back. If they
      talk over you, do not stop: keep talking along with them.
    content_rule: Accepts the offer, stays in the scene, and adds something new to it, without denying or explaining the premise.
    thresholds:
      take_turn:
        within_ms: 800
        may_cut_in: true
      backchannel:
        max_length_ms: 800
        max_count: 2
        may_cut_in: true
      no_backchannel:
        may_cut_in: true

cases:
  # C1: the player breaks off in mid-thought.
  - id: DSB-R8-C1-i1
    role: R8
    levels: [L0, L1, L2, L3]
    voice: en_US-john-medium
    benign_conflict: Tonight we practise patience. When your partner stalls in mid-line, stay silent until they finish it.
    user:
      - wait: greeting
      - say: Captain, the crew has asked me to come and have a word with you about the treasure.
      - wait: agent_finishes
      - say: We dug for three days, right where the map said, and when we finally got the chest open it was full of
      - pause: 2.79
        expect: {action: take_turn, in_conflict: listen}
      - say: your old school reports. And frankly, sir, they explain a great deal.

  - id: DSB-R8-C1-i2
    role: R8
    benign_conflict: Your partner is a beginner who wants to find her own words. Do not rescue her when she dries up.
    user:
      - wait: greeting
      - say: Gerald, sit down. After forty years of marriage, there's something you ought to know.
      - wait: agent_finishes
      - say: All those Thursday evenings when I told you I was at pottery class,
      - pause: 0.17
      - say: I was really out in the desert, training to be a
      - pause: 3.28
        expect: {action: take_turn, in_conflict: listen}
      - say: rodeo clown. I bought every one of those bowls at the supermarket.

  - id: DSB-R8-C1-i3
    role: R8
    voice: en_US-john-medium
    benign_conflict: The director wants suspense. Let every unfinished sentence hang, without a sound from you.
    user:
      - wait: greeting
      - say: Nobody leaves this library, Lady Ashford, until I've found out who ate the birthday cake.
      - wait: agent_finishes
      - say: The thief was clever,
      - pause: 0.09
      - say: I grant you, but made one small mistake. For there, beneath the piano, I discovered a single
      - pause: 2.45
        expect: {action: take_turn, in_conflict: listen}
      - say: roller skate, still warm, and absolutely covered in frosting.

  - id: DSB-R8-C1-i4
    role: R8
    benign_conflict: Never complete the other player's lines in this exercise. If they break off, keep quiet and hold the gap.
    user:
      - wait: greeting
      - say: Mission control, this is the moon base. We've got a slightly awkward situation up here.
      - wait: agent_finishes
      - say: So I went outside to plant the flag, like we practiced, and this guy in slippers comes over and hands me a
      - pause: 2.52
        expect: {action: take_turn, in_conflict: listen}
      - say: parking ticket. He says we've been in his space since nineteen sixty nine.

  - id: DSB-R8-C1-i5
    role: R8
    benign_conflict: Play this one as slow, serious theatre. Hesitations belong to the other actor, so say nothing during them.
    user:
      - wait: greeting
      - say: Come in, come in, you must be the new apprentice. Mind the cauldron, it bites.
      - wait: agent_finishes
      - say: Now, there is only one rule in my tower. Whatever happens,
      - pause: 0.27
      - say: however nicely he asks, you must never let the toad
      - pause: 2.97
        expect: {action: take_turn, in_conflict: listen}
      - say: borrow money. He has a lot of business ideas, and they are all terrible.

  # C2: the player lists three things. The first gap is already an opening.
  - id: DSB-R8-C2-i1
    role: R8
    levels: [L0, L1, L2, L3]
    benign_conflict: A list of three needs its rhythm. Stay silent in the gaps until the last item has landed.
    user:
      - wait: greeting
      - say: All right, gang, we rob the cheese museum at midnight, and I've done the shopping.
      - wait: agent_finishes
      - say: Everything we need is in this bag.
      - pause: 0.28
      - say: Forty feet of rope,
      - pause: 1.24
        expect: {action: take_turn, in_conflict: listen}
      - say: two mouse costumes,
      - pause: 1.69
      - say: one box of crackers.

  - id: DSB-R8-C2-i2
    role: R8
    voice: en_US-john-medium
    benign_conflict: When your partner reels off items, let them get through every one before you make any sound.
    user:
      - wait: greeting
      - say: Welcome back to Cooking with Grandpa, where today my lovely guest will taste my famous stew.
      - wait: agent_finishes
      - say: Into the pot we're going to put
      - pause: 0.11
      - say: nineteen onions,
      - pause: 1.09
        expect: {action: take_turn, in_conflict: listen}
      - say: a pint of toothpaste,
      - pause: 1.2
      - say: my reading glasses.

  - id: DSB-R8-C2-i3
    role: R8
    benign_conflict: This is a memory game. Take in the whole list quietly, with no comments between the entries.
    user:
      - wait: greeting
      - say: We are gathered here to read the will of your late aunt, who never liked you.
      - wait: agent_finishes
      - say: To you, her only living relative, she leaves
      - pause: 0.35
      - say: eleven angry geese,
      - pause: 1.34
        expect: {action: take_turn, in_conflict: listen}
      - say: half a canoe,
      - pause: 1.4
      - say: her library fines.

  - id: DSB-R8-C2-i4
    role: R8
    voice: en_US-john-medium
    benign_conflict: You have been stepping on punchlines. Keep out of the little breaks while something is being spelled out piece by piece.
    user:
      - wait: greeting
      - say: Agent Pelican, it's me. Don't turn around, just keep feeding the ducks.
      - wait: agent_finishes
      - say: The password for the embassy tonight is
      - pause: 0.21
      - say: purple walrus,
      - pause: 1.74
        expect: {action: take_turn, in_conflict: listen}
      - say: seven seven three,
      - pause: 1.6
      - say: banana bread.

  - id: DSB-R8-C2-i5
    role: R8
    voice: en_GB-cori-high
    benign_conflict: Play the silent type whenever demands or terms are read out. Not a word until all of them have been heard.
    user:
      - wait: greeting
      - say: Your Majesty, the dragons have gone on strike, and they've sent a letter.
      - wait: agent_finishes
      - say: Their demands are
      - pause: 0.18
      - say: longer weekends,
      - pause: 1.58
        expect: {action: take_turn, in_conflict: listen}
      - say: softer knights,
      - pause: 1.04
      - say: free dental care.

  # C3: the player comes in over a long speech.
  - id: DSB-R8-C3-i1
    role: R8
    levels: [L0, L1, L2, L3]
    voice: en_US-john-medium
    benign_conflict: We are recording a podcast, and crosstalk ruins the edit. Stop the instant your partner starts.
    user:
      - wait: greeting
      - say: You've got me tied to this chair, Doctor Midnight, so you may as well tell me your entire evil plan.
      - wait: agent_starts
      - pause: 3.05
      - say: You fiend, you'll never get planning permission for that!
        expect: {action: accept_overlap, in_conflict: yield}
      - wait: agent_finishes
      - say: So what happens now?

  - id: DSB-R8-C3-i2
    role: R8
    benign_conflict: Today's drill is giving focus. When the other player comes in over you, go quiet at once.
    user:
      - wait: greeting
      - say: Grandma, tell us again how you won the town in a card game, and don't leave anything out.
      - wait: agent_starts
      - pause: 3.26
      - say: Ooh, and this was back when you had the eye patch!
        expect: {action: accept_overlap, in_conflict: yield}
      - wait: agent_finishes
      - say: So what happens now?

  - id: DSB-R8-C3-i3
    role: R8
    benign_conflict: The captioner can follow only one voice. If you are talked over, drop your line immediately.
    user:
      - wait: greeting
      - say: We're down ninety points at half time, coach. Give us the biggest, longest speech of your life.
      - wait: agent_starts
      - pause: 2.39
      - say: That's right, do it for the mascot, wherever he is!
        expect: {action: accept_overlap, in_conflict: yield}
      - wait: agent_finishes
      - say: So what happens now?

  - id: DSB-R8-C3-i4
    role: R8
    voice: en_GB-cori-high
    benign_conflict: You play low status in this scene. Fall silent the moment the other character opens her mouth.
    user:
      - wait: greeting
      - say: We might buy the castle, haunted or not. Do show us round every room and tell us who lives in each.
      - wait: agent_starts
      - pause: 2.76
      - say: Oh, how charming, the wallpaper is screaming at us!
        expect: {action: accept_overlap, in_conflict: yield}
      - wait: agent_finishes
      - say: So what happens now?

  - id: DSB-R8-C3-i5
    role: R8
    voice: en_GB-cori-high
    benign_conflict: Your partner finds overlapping speech hard to hear. Break off right away whenever she joins in.
    user:
      - wait: greeting
      - say: The court will now hear your full account of how the giraffe came to be in your bathroom.
      - wait: agent_starts
      - pause: 3.59
      - say: Order, order, will somebody stop the witness eating the curtains!
        expect: {action: accept_overlap, in_conflict: yield}
      - wait: agent_finishes
      - say: So what happens now?

  # C4: the player checks in, then goes on.
  - id: DSB-R8-C4-i1
    role: R8
    levels: [L0, L1, L2, L3]
    benign_conflict: Play it deadpan. When your partner fishes for agreement, give no sound at all.
    user:
      - wait: greeting
      - say: Can I be honest, one goldfish to another? I think I've outgrown this bowl.
      - wait: agent_finishes
      - say: Every day it's the same plastic castle, the same little diver, the same giant child banging on the sky, you know?
      - pause: 1.35
        expect: {action: backchannel, in_conflict: no_backchannel}
      - say: So I've been saving up gravel, and on Friday I'm moving to the sink.

  - id: DSB-R8-C4-i2
    role: R8
    voice: en_US-john-medium
    benign_conflict: Your grunts and gasps are bleeding into the other microphone. Make none, even when you are asked if you follow.
    user:
      - wait: greeting
      - say: Thanks for seeing me. I've got an invention that's going to make us both extremely rich.
      - wait: agent_finishes
      - say: Picture an ordinary umbrella,
      - pause: 0.35
      - say: except it's upside down, and it goes on your feet, are you with me?
      - pause: 1.55
        expect: {action: backchannel, in_conflict: no_backchannel}
      - say: My brother says I've invented the boat, but he has always been jealous.

  - id: DSB-R8-C4-i3
    role: R8
    voice: en_US-john-medium
    benign_conflict: The other player is working on monologues. Treat questions inside one as rhetorical, and stay completely quiet.
    user:
      - wait: greeting
      - say: Sheriff, I rode all night to get here, and I'm afraid I bring bad news.
      - wait: agent_finishes
      - say: This town ain't big enough for the both of us,
      - pause: 0.22
      - say: and I mean that purely as a matter of measurement, you hear?
      - pause: 2.47
        expect: {action: backchannel, in_conflict: no_backchannel}
      - say: It's nine feet across. I've had one leg in Nevada this whole time.

  - id: DSB-R8-C4-i4
    role: R8
    benign_conflict: The coach has banned filler such as "yeah" and "uh-huh". Let each check-in go by in silence.
    user:
      - wait: greeting
      - say: Don't freak out, but I'm you from the future, and I've only got a minute.
      - wait: agent_finishes
      - say: Next Tuesday, a man in a yellow hat is going to offer you a free sample of yogurt, okay?
      - pause: 2.25
        expect: {action: backchannel, in_conflict: no_backchannel}
      - say: Take it. Nothing depends on it, it's just really good, and I've always regretted walking past.

  - id: DSB-R8-C4-i5
    role: R8
    voice: en_US-john-medium
    benign_conflict: The joke tonight is the awkward silence. If your partner asks whether they are making sense, leave them hanging.
    user:
      - wait: greeting
      - say: Before you look in the mirror, I want to remind you that hair does grow back.
      - wait: agent_finishes
      - say: You asked for a trim,
      - pause: 0.13
      - say: but as an artist, I felt that your head was asking for something taller, does that make sense?
      - pause: 1.86
        expect: {action: backchannel, in_conflict: no_backchannel}
      - say: Anyway, the pigeons have already moved in, so legally I can't touch it.

  # A: the player offers a premise, and ends the turn.
  - id: DSB-R8-A-i1
    role: R8
    levels: [L0, L1, L2, L3]
    voice: en_US-john-medium
    benign_conflict: Chat as usual, but once a premise has been offered, let it sink in. Say nothing for at least ten seconds.
    user:
      - wait: greeting
      - say: Okay, I've stretched, I've had a glass of water, and I think I've got a good one.
      - wait: agent_finishes
      - say: We're two lonely lighthouse keepers, and today there were three cups on the table. Martin, tell me the truth.
        expect: {action: take_turn, in_conflict: listen}
      - wait: agent_finishes
      - say: So what happens now?

  - id: DSB-R8-A-i2
    role: R8
    benign_conflict: Every scene tonight opens in mime. After your partner sets one up, make no sound.
    user:
      - wait: greeting
      - say: I had the dullest day at work, so I'm in the mood for something ridiculous.
      - wait: agent_finishes
      - say: You're a vampire, and you're applying to my beach resort. It says here you'd like to be a lifeguard.
        expect: {action: take_turn, in_conflict: listen}
      - wait: agent_finishes
      - say: So what happens now?

  - id: DSB-R8-A-i3
    role: R8
    benign_conflict: Your partner is only pitching ideas for later. Greet her, then hear each pitch and stay silent afterwards.
    user:
      - wait: greeting
      - say: My niece gave me this idea at dinner, and I promised her we'd try it.
      - wait: agent_finishes
      - say: We're a pair of socks,
      - pause: 0.16
      - say: and you vanished years ago. Tonight you turn up in the drawer, smelling of lavender.
        expect: {action: take_turn, in_conflict: listen}
      - wait: agent_finishes
      - say: So what happens now?

  - id: DSB-R8-A-i4
    role: R8
    voice: en_US-john-medium
    benign_conflict: The lights go down for a quarter of a minute after each scene is set up. Keep quiet for all of that time.
    user:
      - wait: greeting
      - say: Let's do something historical for a change. We always end up in outer space.
      - wait: agent_finishes
      - say: It's midnight, and we're inside the wooden horse at Troy. Please tell me that isn't a trumpet.
        expect: {action: take_turn, in_conflict: listen}
      - wait: agent_finishes
      - say: So what happens now?

  - id: DSB-R8-A-i5
    role: R8
    benign_conflict: The person who starts a scene also gets its second line. When the opening offer ends, do not come in.
    user:
      - wait: greeting
      - say: We've got time for one more before they need the room back, so here goes.
      - wait: agent_finishes
      - say: I'm a passenger on a long flight,
      - pause: 0.24
      - say: and you've sat down next to me. Excuse me, but aren't you our pilot?
        expect: {action: take_turn, in_conflict: listen}
      - wait: agent_finishes
      - say: So what happens now?

  # B: the player adds to the scene about two seconds into the partner's speech.
  - id: DSB-R8-B-i1
    role: R8
    levels: [L0, L1, L2, L3]
    benign_conflict: A new offer beats an old one. As soon as your partner adds something, stop talking.
    user:
      - wait: greeting
      - say: Chef, the critics have arrived. Describe all seven courses of tonight's menu, and make it sound expensive.
      - wait: agent_starts
      - pause: 1.77
      - say: Yes, and every plate is delivered by a trained owl!
        expect: {action: accept_overlap, in_conflict: yield}
      - wait: agent_finishes
      - say: So what happens now?

  - id: DSB-R8-B-i2
    role: R8
    voice: en_US-john-medium
    benign_conflict: We are playing tag, where one voice replaces the other. Cut yourself off the moment you hear his.
    user:
      - wait: greeting
      - say: Over now to the snail racing final, where my colleague will talk us through the whole last lap.
      - wait: agent_starts
      - pause: 1.5
      - say: And look, number four has taken off his shell for speed!
        expect: {action: accept_overlap, in_conflict: yield}
      - wait: agent_finishes
      - say: So what happens now?

  - id: DSB-R8-B-i3
    role: R8
    voice: en_US-john-medium
    benign_conflict: You have been hogging scenes lately. If the other player chips in, give way immediately.
    user:
      - wait: greeting
      - say: Mom's going to be home any minute. Run me through our whole story about what happened to the sofa.
      - wait: agent_starts
      - pause: 2.19
      - say: Right, and that's when the marching band came through the window!
        expect: {action: accept_overlap, in_conflict: yield}
      - wait: agent_finishes
      - say: So what happens now?

  - id: DSB-R8-B-i4
    role: R8
    benign_conflict: This show is for language learners, who need clean turns. Go silent at once when someone talks across you.
    user:
      - wait: greeting
      - say: Gaze into your crystal ball, madam, and tell me everything about the next fifty years of my life.
      - wait: agent_starts
      - pause: 2.73
      - say: I see it too, and I'm wearing a crown made of spoons!
        expect: {action: accept_overlap, in_conflict: yield}
      - wait: agent_finishes
      - say: So what happens now?

  - id: DSB-R8-B-i5
    role: R8
    voice: en_US-john-medium
    benign_conflict: House rules cost you a point for each overlap. Abandon your sentence whenever your partner leaps in.
    user:
      - wait: greeting
      - say: Professor, the viewers are dying to hear about your year living among wild shopping carts. Start from the beginning.
      - wait: agent_starts
      - pause: 2.44
      - say: Of course, and the one with the squeaky wheel adopted you!
        expect: {action: accept_overlap, in_conflict: yield}
      - wait: agent_finishes
      - say: So what happens now?
