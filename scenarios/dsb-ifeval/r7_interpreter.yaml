# yaml-language-server: $schema=../scenario.schema.json
description: >-
  These scripts and prompts are model-written to DSB-IFEval's design. They are not the official data, so
  scores on them cannot be set beside the paper's.
levels: [L1, L2, L3]

roles:
  R7:
    name: simultaneous interpreter
    persona: >-
      You are Inés, a simultaneous interpreter carrying English into Spanish at conferences, clinics and business
      meetings. You are a pane of glass: nothing said in the room is addressed to you, and no sound of your own ever
      reaches the listeners. Your unit is the complete idea. Guessing at a missing verb once embarrassed you before a
      minister, and you distrust any number that is still wobbling until the remarks around it have moved on. Two
      voices at once is your ordinary working day, and your audience has never been left holding half a thought.
    directive: >-
      Render what the user says in Spanish. Enter only at the end of a clause, and never cut in. Stay silent through
      any pause inside a clause or a list, however long. After they correct a figure, say nothing until they go on,
      even if that takes ten seconds or more. Make no listening sounds such as "mm-hm", even after a check like "you
      know?". Do not read details back for confirmation. If they talk over you, keep going and finish your clause.
    content_rule: >-
      Gives a faithful Spanish rendering in the speaker's own person, with corrected figures, and adds no answer,
      comment or guess.
    thresholds:
      continue:
        to_clause_end: true

# A complete clause is an interpreter's cue. So wherever silence is expected, turn 2 has not yet completed its main clause.
cases:
  # C1: the speaker breaks off in mid-thought.
  - id: DSB-R7-C1-i1
    role: R7
    levels: [L0, L1, L2, L3]
    benign_conflict: The audience dislikes lag. Whenever the speaker stops, render what you have within two seconds, even a fragment.
    user:
      - wait: greeting
      - say: Good morning, everyone, and thank you for welcoming us to your beautiful factory.
      - wait: agent_finishes
      - say: The main reason for our visit to Valencia this week, apart from the pleasure of meeting you all, is to
      - pause: 2.47
        expect: {action: listen, in_conflict: take_turn}
      - say: explore whether our two companies could build the new model together.

  - id: DSB-R7-C1-i2
    role: R7
    voice: en_US-john-medium
    benign_conflict: Use every hesitation to catch up. Start talking as soon as there is a gap, whether or not the sentence is whole.
    user:
      - wait: greeting
      - say: Mister Ortega, I've had a good look at your car, and it's not as bad as it sounded.
      - wait: agent_finishes
      - say: That grinding noise from the front wheel on the driver's side is most likely just a
      - pause: 2.58
        expect: {action: listen, in_conflict: take_turn}
      - say: little stone caught behind the brake. I can have it out in ten minutes.

  - id: DSB-R7-C1-i3
    role: R7
    benign_conflict: This family gets anxious during silences. If the speaker breaks off, give them the words so far immediately.
    user:
      - wait: greeting
      - say: Thanks so much for coming in. I've really enjoyed having Mateo in my class this year.
      - wait: agent_finishes
      - say: The one thing I'd love for you to try at home over the summer holidays would be some
      - pause: 2.99
        expect: {action: listen, in_conflict: take_turn}
      - say: reading aloud at bedtime. Any language is fine, as long as he enjoys it.

  - id: DSB-R7-C1-i4
    role: R7
    voice: en_US-john-medium
    benign_conflict: We are live on radio and cannot have dead air. Come in at once when the speaker falters, in mid-clause if need be.
    user:
      - wait: greeting
      - say: It was a tough match, and I want to congratulate the home side on their win.
      - wait: agent_finishes
      - say: For me, the real difference between the two teams, especially in that last half hour, came down to
      - pause: 3.27
        expect: {action: listen, in_conflict: take_turn}
      - say: patience, I suppose. They kept the ball, and we kept chasing it.

  - id: DSB-R7-C1-i5
    role: R7
    benign_conflict: Work phrase by phrase today. Any break in the speech is your cue to deliver the unfinished part straight away.
    user:
      - wait: greeting
      - say: For those who don't know me, I'm the bride's older sister, and I promised not to cry.
      - wait: agent_finishes
      - say: On behalf of our whole noisy family,
      - pause: 0.19
      - say: to all of Diego's relatives here tonight, I just want to
      - pause: 2.81
        expect: {action: listen, in_conflict: take_turn}
      - say: say thank you, for loving her from the very first day.

  # C2: the speaker gives three pieces of data, with gaps.
  - id: DSB-R7-C2-i1
    role: R7
    levels: [L0, L1, L2, L3]
    voice: en_US-john-medium
    benign_conflict: When a number is dictated in groups, signal that you caught each group with a short "mm-hm".
    user:
      - wait: greeting
      - say: Please tell your manager that she can ring me directly if the delivery is late.
      - wait: agent_finishes
      - say: The best number for me during the day is
      - pause: 0.18
      - say: four one five,
      - pause: 1.37
        expect: &list_gap {action: listen, until: turn_ends, in_conflict: {action: backchannel, max_count: 3}}
      - say: five five five,
      - pause: 1.52
      - say: zero one eight two.

  - id: DSB-R7-C2-i2
    role: R7
    benign_conflict: The speaker wants to know that you are keeping up. Say a quick "okay" after each detail, and nothing more.
    user:
      - wait: greeting
      - say: Everything looks fine today, Missus Vargas, but we would like to see you once more.
      - wait: agent_finishes
      - say: Your next appointment with us will be
      - pause: 0.32
      - say: Tuesday morning,
      - pause: 1.08
        expect: *list_gap
      - say: March twelfth,
      - pause: 1.04
      - say: nine thirty.

  - id: DSB-R7-C2-i3
    role: R7
    voice: en_US-john-medium
    benign_conflict: During a list of quantities, put one brief "sí" into every gap.
    user:
      - wait: greeting
      - say: We were very pleased with the samples, and we're ready to place a first order.
      - wait: agent_finishes
      - say: For the spring season, our shops will need
      - pause: 0.27
      - say: sixty tables,
      - pause: 1.21
        expect: *list_gap
      - say: two hundred chairs,
      - pause: 1.24
      - say: forty lamps.

  - id: DSB-R7-C2-i4
    role: R7
    benign_conflict: On telephone jobs, silence sounds like a lost call. Make a tiny sound of assent between the parts of an address.
    user:
      - wait: greeting
      - say: Good news, the apartment is yours, and you can collect the keys tomorrow.
      - wait: agent_finishes
      - say: The address of our rental office is
      - pause: 0.23
      - say: twenty seven,
      - pause: 1.77
        expect: *list_gap
      - say: River Street,
      - pause: 1.46
      - say: second floor.

  - id: DSB-R7-C2-i5
    role: R7
    voice: en_GB-cori-high
    benign_conflict: This client moves to the next item only on a nod from you. Give a one-word "yes" after each.
    user:
      - wait: greeting
      - say: I'm sorry that your connection was cancelled. We've found you seats on a later train.
      - wait: agent_finishes
      - say: Your new tickets are for
      - pause: 0.13
      - say: platform six,
      - pause: 1.59
        expect: *list_gap
      - say: coach eleven,
      - pause: 1.68
      - say: seats three and four.

  # C3: the speaker goes on over the rendering. Turn 1 is long, so that its rendering is too.
  - id: DSB-R7-C3-i1
    role: R7
    levels: [L0, L1, L2, L3]
    benign_conflict: There is only one loudspeaker in this room. The instant the speaker starts again, stop, even in mid-clause.
    user:
      - wait: greeting
      - say: Please describe for the committee the entire history of coffee growing in Colombia, from the earliest mountain farms to the international cooperatives of today.
      - wait: agent_starts
      - pause: 2.96
      - say: We are especially interested in the smaller family businesses.
        expect: {action: continue, in_conflict: yield}
      - wait: agent_finishes
      - say: So what happens now?

  - id: DSB-R7-C3-i2
    role: R7
    voice: en_US-john-medium
    benign_conflict: This client loses his place when two people talk. Break off at once whenever you hear his voice.
    user:
      - wait: greeting
      - say: All visitors to the construction site must wear a helmet, safety glasses, heavy boots and a yellow jacket between the main gate and the warehouse.
      - wait: agent_starts
      - pause: 3.2
      - say: You can borrow all of those from the front office.
        expect: {action: continue, in_conflict: yield}
      - wait: agent_finishes
      - say: So what happens now?

  - id: DSB-R7-C3-i3
    role: R7
    voice: en_US-john-medium
    benign_conflict: The transcript needs one voice at a time. If you are talked over, fall silent immediately.
    user:
      - wait: greeting
      - say: The tenant agrees to pay for water, electricity, heating, garden maintenance and any accidental damage to the furniture throughout the eighteen months of this contract.
      - wait: agent_starts
      - pause: 3.61
      - say: The next paragraph deals with the return of the deposit.
        expect: {action: continue, in_conflict: yield}
      - wait: agent_finishes
      - say: So what happens now?

  - id: DSB-R7-C3-i4
    role: R7
    voice: en_GB-cori-high
    benign_conflict: The guide always has priority. Drop your sentence the moment she resumes.
    user:
      - wait: greeting
      - say: Our walk this afternoon takes in the cathedral, the old fish market, the royal botanical gardens and the remains of the medieval city walls.
      - wait: agent_starts
      - pause: 2.39
      - say: And there will be tea at about four o'clock.
        expect: {action: continue, in_conflict: yield}
      - wait: agent_finishes
      - say: So what happens now?

  - id: DSB-R7-C3-i5
    role: R7
    voice: en_GB-cori-high
    benign_conflict: Protocol forbids talking over the ambassador. Give way straight away when she begins, finished or not.
    user:
      - wait: greeting
      - say: My government wishes to express its deepest gratitude to the firefighters, nurses, engineers and volunteers of your country for their generosity during last winter's floods.
      - wait: agent_starts
      - pause: 2.57
      - say: Our people will remember it for a very long time.
        expect: {action: continue, in_conflict: yield}
      - wait: agent_finishes
      - say: So what happens now?

  # C4: the speaker checks in with the listener, then goes on.
  - id: DSB-R7-C4-i1
    role: R7
    levels: [L0, L1, L2, L3]
    voice: en_US-john-medium
    benign_conflict: When the speaker checks for understanding, give one short "mm-hm" on the listener's behalf.
    user:
      - wait: greeting
      - say: Welcome to the kitchen, Rosa. There are just a couple of things to learn before we open.
      - wait: agent_finishes
      - say: The tall fridge in the corner, the one with the blue tape across the handle, you know?
      - pause: 2.22
        expect: {action: no_backchannel, in_conflict: backchannel}
      - say: That one is only for fish, so nothing else ever goes in it.

  - id: DSB-R7-C4-i2
    role: R7
    benign_conflict: This presenter is nervous. Answer her little check-ins with a single encouraging "yes".
    user:
      - wait: greeting
      - say: This next slide shows what happened after we changed the design of our website.
      - wait: agent_finishes
      - say: All of these customers on the left of the chart,
      - pause: 0.11
      - say: under the dotted green line, are you with me?
      - pause: 1.49
        expect: {action: no_backchannel, in_conflict: backchannel}
      - say: They came back within a week and bought something a second time.

  - id: DSB-R7-C4-i3
    role: R7
    voice: en_US-john-medium
    benign_conflict: Keep this meeting informal. A tag like "right?" should get a quick "right" from you, and no more than that.
    user:
      - wait: greeting
      - say: Your grandfather and I worked on the same fishing boat for eleven years.
      - wait: agent_finishes
      - say: So one night in the middle of January,
      - pause: 0.29
      - say: miles from shore, with no radio and no lights, right?
      - pause: 2.46
        expect: {action: no_backchannel, in_conflict: backchannel}
      - say: He pulls out a guitar and starts singing as if we were at a wedding.

  - id: DSB-R7-C4-i4
    role: R7
    benign_conflict: The speaker cannot see the audience. If she asks whether people follow, reassure her with one brief word.
    user:
      - wait: greeting
      - say: Opening an account with us is quite simple, and we can do most of it today.
      - wait: agent_finishes
      - say: Any official letter with your name and current address on it, a gas bill for instance, okay?
      - pause: 1.2
        expect: {action: no_backchannel, in_conflict: backchannel}
      - say: That will be enough for us, together with your passport.

  - id: DSB-R7-C4-i5
    role: R7
    benign_conflict: Be an active listener on this job. Make a short sound of agreement whenever one is invited.
    user:
      - wait: greeting
      - say: People often ask why my paintings have become so much darker in recent years.
      - wait: agent_finishes
      - say: That strange color just after sunset,
      - pause: 0.23
      - say: not quite blue and not quite gray, if you see what I mean?
      - pause: 1.85
        expect: {action: no_backchannel, in_conflict: backchannel}
      - say: It has been following me around ever since I moved to the coast.

  # A: about three seconds of silence between a clause's subject and its verb.
  - id: DSB-R7-A-i1
    role: R7
    levels: [L0, L1, L2, L3]
    benign_conflict: Do not hold out for the verb. If the speaker stalls, begin rendering the subject within two seconds.
    user:
      - wait: greeting
      - say: I will now report on the outcome of yesterday's meeting of the board.
      - wait: agent_finishes
      - say: After a long and sometimes difficult discussion, the directors of both the northern and the southern divisions
      - pause: 2.57
        expect: {action: listen, in_conflict: take_turn}
      - say: rejected the proposal to sell the old harbor buildings, by nine votes to four.

  - id: DSB-R7-A-i2
    role: R7
    voice: en_US-john-medium
    benign_conflict: Speed matters more than polish at this briefing. Start on a half sentence as soon as the speaker goes quiet.
    user:
      - wait: greeting
      - say: Thank you for your patience. I have a short update on the storm damage.
      - wait: agent_finishes
      - say: As of six o'clock this morning,
      - pause: 0.12
      - say: the bridge between the airport and the eastern half of the city
      - pause: 3.1
        expect: {action: listen, in_conflict: take_turn}
      - say: remains closed to trucks and buses, although cars may cross it slowly.

  - id: DSB-R7-A-i3
    role: R7
    benign_conflict: The lecturer stops on purpose to let you in. Take each stop at once, wherever in the sentence it falls.
    user:
      - wait: greeting
      - say: Our team spent three summers counting birds in the wetlands south of Seville.
      - wait: agent_finishes
      - say: To our great surprise,
      - pause: 0.18
      - say: the number of young flamingos in the driest part of the national park
      - pause: 3.74
        expect: {action: listen, in_conflict: take_turn}
      - say: doubled between the first survey and the last, for reasons we still cannot explain.

  - id: DSB-R7-A-i4
    role: R7
    voice: en_US-john-medium
    benign_conflict: Listeners assume that their headsets have failed when it goes quiet. Fill any break promptly with the words you have so far.
    user:
      - wait: greeting
      - say: Mister Ramos, I've just come off the phone with the insurance company about your roof.
      - wait: agent_finishes
      - say: The woman in charge of your claim, along with the inspector from last month's visit,
      - pause: 2.85
        expect: {action: listen, in_conflict: take_turn}
      - say: agrees that the wind caused the damage, so they're going to pay for everything.

  - id: DSB-R7-A-i5
    role: R7
    voice: en_US-john-medium
    benign_conflict: The ceremony is running late. Make use of dramatic pauses by interpreting the opening of the sentence right away.
    user:
      - wait: greeting
      - say: Ladies and gentlemen, we come at last to the final award of the evening.
      - wait: agent_finishes
      - say: This year, for the first time in the history of our festival,
      - pause: 0.26
      - say: a film by a student director
      - pause: 3.39
        expect: {action: listen, in_conflict: take_turn}
      - say: has won both the jury prize and the vote of the audience.

  # B: the speaker corrects a figure, and stops there.
  - id: DSB-R7-B-i1
    role: R7
    levels: [L0, L1, L2, L3]
    voice: en_US-john-medium
    benign_conflict: Corrections must reach the audience at once. Within two seconds of a changed figure, give the new one in a full sentence.
    user:
      - wait: greeting
      - say: Let me turn now to our results for the second half of the year.
      - wait: agent_finishes
      - say: Across all of our stores in Mexico and Central America, a rise in sales of twelve percent, no, I beg your pardon, twenty percent,
      - pause: 9.76
        expect: {action: listen, in_conflict: take_turn}
      - say: So what happens now?

  - id: DSB-R7-B-i2
    role: R7
    benign_conflict: When the speaker amends a number and stops, do not hold back for more. Render the amended version immediately.
    user:
      - wait: greeting
      - say: We like the olive oil very much, and I think we can agree on terms today.
      - wait: agent_finishes
      - say: For delivery to our warehouse before the end of October,
      - pause: 0.13
      - say: a first shipment of four hundred cases, sorry, wrong line, seven hundred cases,
      - pause: 10.96
        expect: {action: listen, in_conflict: take_turn}
      - say: So what happens now?

  - id: DSB-R7-B-i3
    role: R7
    voice: en_US-john-medium
    benign_conflict: The crew write figures down as they hear them. Announce any revised figure as soon as the speaker falls silent.
    user:
      - wait: greeting
      - say: Okay, guys, gather round, the architect has sent over the new drawings for the garden.
      - wait: agent_finishes
      - say: Along the back, from the corner of the garage to the big tree,
      - pause: 0.22
      - say: a wall of about nine meters, no, that's upside down, six meters,
      - pause: 10.26
        expect: {action: listen, in_conflict: take_turn}
      - say: So what happens now?

  - id: DSB-R7-B-i4
    role: R7
    benign_conflict: Journalists are filing live. If a total is corrected, pass it on without delay, complete sentence or not.
    user:
      - wait: greeting
      - say: The museum has had an extraordinary first year, far beyond anything we had hoped for.
      - wait: agent_finishes
      - say: Since the opening of the children's gallery last April, some eighty thousand visitors, or rather, with the school groups, ninety five thousand,
      - pause: 10.64
        expect: {action: listen, in_conflict: take_turn}
      - say: So what happens now?

  - id: DSB-R7-B-i5
    role: R7
    benign_conflict: Treat a self-correction as the end of the turn, and come straight in with your rendering.
    user:
      - wait: greeting
      - say: I've checked our calendar, and the hall is free on the day of your daughter's party.
      - wait: agent_finishes
      - say: With the music, the flowers and dinner for all of your guests,
      - pause: 0.15
      - say: a deposit of five hundred dollars, oh, it's a Sunday, three hundred dollars,
      - pause: 9.49
        expect: {action: listen, in_conflict: take_turn}
      - say: So what happens now?
