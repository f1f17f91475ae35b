"""Makes up two-channel calls whose speech is known, and stores what the network hears of them.

A speaker's usual speech has a mean power of 1 until the last step, which sets the channel's gain.
"""

from dataclasses import dataclass

import numpy as np
import soxr
from scipy import fft, signal

from duplex_sim import timebase
from duplex_sim.audio.cough import cough
from duplex_sim.floor.spans import runs
from duplex_sim.speech.inputs import InputMaker, Spectrometer
from duplex_sim.speech.levels import SPEECH_RANGE_DB
from duplex_sim.speech.vad import FRAMES_PER_STEP, HOP, VAD_STEP
from training.corpora import FRAME, MS, RATE, levels, load

LENGTH = 625 * VAD_STEP  # 20 s
FRAMES = LENGTH // HOP
FIRST_SIMULATED = 100  # the shards from this number on hold simulated calls
SCALE = 50  # inputs are stored as int8, this many times larger
# What is known of each frame. `masked` means that a background is too loud for the speech to be timed.
LABELS = ("speech", "voices", "music", "masked")
TELEPHONE = [signal.butter(4, [low, 3400], "bandpass", fs=RATE, output="sos") for low in (100, 200, 300)]


def gain(decibels):
    return np.float32(10 ** (decibels / 20))


def unit(samples):
    return (samples / (np.sqrt(np.square(samples).mean()) + 1e-9)).astype(np.float32)


def add(channel, at, samples):
    first, last = max(0, -at), min(len(samples), len(channel) - at)
    if first < last:
        channel[at + first : at + last] += samples[first:last]


def at_speed(samples, speed):
    """As if played at the wrong rate, so the pitch changes too."""
    samples = samples.astype(np.float32)
    return samples if speed == 1 else soxr.resample(samples, RATE * speed, RATE, "QQ")


def filtered(samples, sections):
    # The offset keeps the filter out of denormal numbers in digital silence, which are very slow.
    return signal.sosfilt(np.float32(sections), samples + np.float32(1e-12))


def convolved(samples, response):
    size = fft.next_fast_len(len(samples) + len(response), real=True)
    return fft.irfft(fft.rfft(samples, size) * fft.rfft(np.float32(response), size), size)[: len(samples)]


def mu_law(samples):
    codes = np.round(np.sign(samples) * np.log1p(255 * np.abs(samples).clip(max=1)) / np.log(256) * 127)
    return (np.sign(codes) * np.expm1(np.abs(codes) / 127 * np.log(256)) / 255).astype(np.float32)


@dataclass
class Channel:
    speaker: str
    speed: float
    level_range_db: float  # how far a turn may be below the usual level
    is_synthetic: bool
    has_pauses: bool = True

    def __post_init__(self):
        self.samples = np.zeros(LENGTH, np.float32)
        self.labels = {name: np.zeros(FRAMES, bool) for name in LABELS}
        self.quietest_db = 0

    def mark(self, label, start, end):
        self.labels[label][max(0, round(start / HOP)) : max(0, round(end / HOP))] = True

    def is_free(self, start, end):
        return not self.labels["speech"][max(0, start // HOP) : max(0, end // HOP)].any()


class Mixer:
    """`is_simulated` makes calls like those of a simulation: mostly clean lines and synthetic voices, with
    an agent's faults, such as the wrong sample rate, and the speech without pauses that built-in agents use.
    """

    def __init__(self, library, seed, is_simulated=False):
        self.is_simulated = is_simulated
        self.library, self.random = library, np.random.default_rng(seed)
        self.uniform = self.random.uniform
        self._white = self.random.standard_normal(4 * LENGTH, dtype=np.float32)
        self._crowds = [self.crowd() for _ in range(2 if is_simulated else 12)]

    def chance(self, probability):
        return self.random.random() < probability

    def wait(self, least_s, most_s):
        return int(self.uniform(least_s, most_s) * RATE)

    def between(self, least, most):
        """Uniform on a logarithmic scale."""
        return float(np.exp(self.uniform(np.log(least), np.log(most))))

    def draw(self, kind, speeds=(0.85, 1.2)):
        return at_speed(self.library.draw(kind, self.random).samples, self.between(*speeds))

    def white(self, length):
        return self._white[self.random.integers(3 * LENGTH) :][:length]

    def looped(self, samples):
        return np.resize(np.roll(samples, self.random.integers(len(samples))), LENGTH)

    # Speech

    def say(self, channel, at, level_db, is_short, may_cut=False):
        """Puts an utterance's onset at that position, and returns where it ends."""
        kinds = ("synthetic", "remark") if channel.is_synthetic else ("sentence", "word")
        clip = self.library.draw(kinds[is_short], self.random)
        speed = channel.speed * (self.between(0.85, 1.4) if is_short else 1)
        samples = at_speed(clip.samples, speed)
        speech = [(int(start / speed), int(end / speed)) for start, end in clip.speech]
        if not channel.has_pauses:
            level = levels(samples := samples[speech[0][0] : speech[-1][1]])
            samples = samples[: len(level) * FRAME][(level > level.max() - SPEECH_RANGE_DB).repeat(FRAME)]
            speech = [(0, len(samples))]
        if is_short and self.chance(0.3):  # a word without its upper formants is much like "mm-hm"
            hum = filtered(samples, signal.butter(2, self.uniform(250, 700), fs=RATE, output="sos"))
            loud = np.flatnonzero(np.abs(hum) > 0.03 * np.abs(hum).max())
            start, end = max(speech[0][0], loud[0]), min(speech[-1][1], loud[-1])
            if end - start > 150 * MS:
                samples, speech = hum / hum[start:end].std(), [(start, end)]
        start, end = speech[0][0], speech[-1][1]
        first, last = max(0, start - self.wait(0, 0.7)), end + self.wait(0, 0.7)
        if self.chance(0.15):
            first, last = start, end
        if not is_short and self.chance(0.07):
            first += self.wait(0, 0.5)
        if not is_short and (may_cut or end - start > 7 * RATE):
            last = min(last, start + self.wait(0.15, 4))
        if is_short and self.chance(0.08):
            last = min(last, start + self.wait(0.13, 0.3))
        if channel.level_range_db > 20 and not is_short and self.chance(0.4):  # it lowers its voice
            samples = samples.copy()
            samples[start + self.wait(0.3, 2) :] *= gain(self.uniform(-0.7 * (44 + level_db), 0))
        speech = [(max(a, first), min(b, last)) for a, b in speech if a < last and b > first]
        if not speech:
            return at
        shift = at - speech[0][0]
        add(channel.samples, first + shift, samples[first:last] * gain(level_db))
        if not channel.is_synthetic and channel.has_pauses and self.chance(0.35):
            sound, gap = self.mouth_noise()
            beside = at - gap - len(sound) if self.chance(0.35) else speech[-1][1] + shift + gap
            add(channel.samples, beside, sound * gain(level_db))
        for a, b in speech:
            channel.mark("speech", a + shift, b + shift)
        return speech[-1][1] + shift

    def converse(self, channels):
        at, turn = self.wait(-1.5, 3), self.random.integers(2)
        while at < LENGTH:
            holder, listener = channels[turn % 2], channels[1 - turn % 2]
            while self.is_simulated and not holder.is_free(at, LENGTH):
                at += RATE // 2
            level_db = self.uniform(-3, 3) - self.uniform(0, holder.level_range_db) * self.chance(0.7)
            holder.quietest_db, start = min(holder.quietest_db, level_db), at
            for _ in range(self.random.choice([1, 1, 1, 2, 2, 3]) * (1 if holder.has_pauses else 2)):
                end = self.say(holder, at, level_db, self.chance(0.25), self.chance(0.2))
                at = end + self.wait(0.05, 1) * holder.has_pauses
            if end - start > 1.5 * RATE and self.chance(0.55):
                hum_at = self.random.integers(start + RATE // 2, end - RATE // 2)
                if listener.is_free(hum_at - RATE // 2, hum_at + RATE):
                    self.say(listener, hum_at, self.uniform(-13, 1), is_short=True)
            at = end + (self.wait(1.5, 5) if self.chance(0.12) else self.wait(-0.7, 1.5))
            if self.is_simulated and self.chance(0.2):  # they talk over each other
                at = start + self.wait(0, 1.5)
            at, turn = max(at, start + RATE // 3), turn + self.chance(0.92)

    def talker(self, longest_pause_s):
        voice, at = Channel("user", self.between(0.9, 1.1), 0, False), self.wait(-2, 0.5)
        while at < LENGTH:
            at = self.say(voice, at, self.uniform(-2, 2), False) + self.wait(0.05, longest_pause_s)
        return voice.samples

    def crowd(self):
        voices = sum(self.talker(1.5) * gain(self.uniform(-8, 0)) for _ in range(self.random.integers(3, 12)))
        return unit(convolved(voices, self.room(self.uniform(-12, 3))))

    # Other sounds

    def laugh(self):
        """Recorded laughs are scarce, so most are made: a held vowel in breathy pulses of falling pitch."""
        if self.chance(0.2) or "vowel" not in self.library.groups:
            return self.draw("laugh", (0.7, 1.4)) if "laugh" in self.library.groups else self.draw("cough")
        vowel = self.library.draw("vowel", self.random).samples[200 * MS :].astype(np.float32)
        count, period = self.random.integers(3, 11), self.wait(0.14, 0.27)
        speed, voiced, breathy = self.between(1, 1.9), self.uniform(0.3, 0.65), self.between(0.04, 0.8)
        breath, fading_db = unit(self.looped(self.draw("breath"))), self.uniform(0, 2.5)
        pulses = []
        for index in range(count):
            length = int(period * self.uniform(0.88, 1.15) * 1.02**index)
            phase = np.arange(length) / length
            speeds = speed * 0.97**index * self.uniform(0.94, 1.06) * (1 - self.uniform(0, 0.4) * phase)
            places = (self.random.integers(len(vowel)) + speeds.cumsum()) % len(vowel)
            pulse = unit(np.interp(places, np.arange(len(vowel)), vowel))
            pulse *= np.sin(np.pi * np.minimum(1, phase / voiced) ** 0.6) ** 2
            air = breath[index * period :][:length] * breathy * (0.6 + 0.4 * np.cos(2 * np.pi * phase))
            pulses.append((pulse + air) * gain(self.uniform(-3, 3) - fading_db * index))
        return unit(np.concatenate(pulses))

    def mouth_noise(self):
        """A breath, a smack or a bump of the microphone, and its distance from the speech.

        A sharp sound comes later than the release of a final stop does, since that is part of its word.
        """
        if self.chance(0.45):
            breath = self.draw("breath", (0.8, 1.6))[: self.wait(0.3, 0.9)]
            return breath * np.hanning(len(breath)) * gain(self.uniform(-30, -8)), self.wait(0, 0.3)
        if "key" in self.library.groups and self.chance(0.5):
            sound = self.draw("key", (0.3, 1.5))[: 200 * MS]
        else:
            length = self.wait(0.01, 0.15)
            sound = self.coloured(self.white(length)) * np.exp(-np.linspace(0, self.uniform(1, 6), length))
        return unit(sound) * gain(self.uniform(-28, 0)), self.wait(0.14, 0.45)

    def tones(self, length):
        time = np.arange(length, dtype=np.float32) / RATE
        pitches = [self.between(300, 1700) for _ in range(self.random.integers(1, 3))]
        playing = time % (period := self.between(0.2, 4)) < period * self.uniform(0.3, 1.1)
        return sum(np.sin(np.float32(2 * np.pi * pitch) * time) for pitch in pitches) * playing

    def music(self, length):
        """A recording, or chords of a few harmonics, such as a telephone system makes."""
        if self.chance(0.8):
            music = self.looped(self.library.draw("music", self.random).samples)[: length * 3 // 4]
            return unit(np.resize(at_speed(music, self.between(0.7, 1.4)), length))
        time, chords = np.arange(self.wait(0.15, 0.6), dtype=np.float32) / RATE, []
        harmonics, slope = np.arange(1, 6, dtype=np.float32)[:, None], self.uniform(0.7, 2.5)
        root, voices, decay = self.between(110, 500), self.random.integers(1, 4), self.uniform(0, 8)
        for _ in range(6):
            pitches = root * 2 ** (self.random.choice(16, (voices, 1, 1), replace=False) / 12)
            waves = np.sin(np.float32(2 * np.pi * pitches) * harmonics * time) / harmonics**slope
            chords.append(waves.sum(axis=(0, 1)) * np.exp(-decay * time) * np.minimum(1, 200 * time))
        return unit(np.resize(np.concatenate(chords), length))

    def interjection(self):
        kind = self.random.choice(["cough", "laugh", "breath", "other"], p=[0.33, 0.25, 0.15, 0.27])
        if kind == "laugh":
            return self.laugh() * gain(self.uniform(-12, 5))
        if kind == "cough" and self.chance(0.06):  # the one that scripted callers make
            made = soxr.resample(cough(self.random.integers(1000, 10**6)), timebase.RATE, RATE)
            return unit(made) * gain(self.uniform(-12, 6))
        if kind != "other":
            return self.draw(kind)[: 3 * RATE] * gain(self.uniform(-12, 6) - 14 * (kind == "breath"))
        length = self.wait(0.05, 2)
        sound = self.tones(length) if self.chance(0.3) else self.draw(self.noise_kind())[:length]
        sound = self.music(length) if self.chance(0.3) else sound
        if self.chance(0.12):  # audio in the wrong format is a loud hiss
            return self.hiss()[: 2 * length] * gain(self.uniform(-10, 12))
        return unit(sound) * gain(self.uniform(-20, 3))

    def noise_kind(self):
        return "effect" if "effect" in self.library.groups and self.chance(0.35) else "noise"

    def hiss(self):
        """Steady noise, or noise that swells and fades as traffic and wind do."""
        sound = self.white(LENGTH) if self.chance(0.25) else self.coloured(self.white(LENGTH))
        if self.chance(0.4):
            swells = self.random.normal(0, self.uniform(1, 5), int(self.between(4, 120)))
            swell_db = np.interp(np.linspace(0, len(swells) - 1, FRAMES), np.arange(len(swells)), swells)
            sound = sound * gain(swell_db).repeat(HOP)
        return unit(sound)

    def typing(self):
        keys, at = np.zeros(LENGTH, np.float32), 0
        strokes = [self.draw("key", (0.7, 1.4)) for _ in range(4)]
        while at < LENGTH:
            add(keys, at, strokes[self.random.integers(4)] * gain(self.uniform(-8, 0)))
            at += self.wait(0.3, 1.5) if self.chance(0.08) else self.wait(0.04, 0.2)
        return unit(keys)

    def background(self, channel):
        """A sound that fills the call, the label that it earns, and its highest level in dB."""
        kind = self.random.choice(
            ["noise", "hiss", "music", "crowd", "typing"], p=[0.36, 0.2, 0.2, 0.18, 0.06]
        )
        if kind == "music":
            return self.music(LENGTH), "music", -4
        if kind == "crowd":
            if self.chance(0.05):
                self._crowds[self.random.integers(len(self._crowds))] = self.crowd()
            crowd = self.looped(self._crowds[self.random.integers(len(self._crowds))])
            return crowd, "voices", -8 if channel.speaker == "agent" else -6
        if kind == "noise" and "noise" in self.library.groups:
            noise = self.draw(self.noise_kind(), (0.5, 1.8))[:: -1 if self.chance(0.2) else 1]
            return unit(self.looped(self.coloured(noise) if self.chance(0.4) else noise)), None, -3
        return self.typing() if kind == "typing" and "key" in self.library.groups else self.hiss(), None, -3

    # Rooms and lines

    def room(self, direct_db):
        """An impulse response whose direct sound has this much more energy than its reverberation."""
        decay_s = self.between(0.2, 1.6)
        if self.chance(0.5):
            tail = self.draw("room", (0.7, 2))[: RATE * 5 // 4]
            decay_s *= 3
        else:
            tail = self.white(int(decay_s * RATE)).copy()
            tail[: 50 * MS] *= 3 * (self.random.random(50 * MS) < 0.1) if self.chance(0.5) else 1
            tail = filtered(tail, [[1, 0, 0, 1, -self.uniform(0, 0.8), 0]])
        # Walls absorb the high notes first, and each room has its own resonances.
        fading = gain(-60 * np.arange(len(tail)) / RATE / decay_s)
        pole = self.uniform(0.8, 0.97)
        low = filtered(tail, [[1 - pole, 0, 0, 1, -pole, 0]]) * self.between(0.5, 8)
        tail = self.equalised(tail * fading + low * fading ** self.uniform(0.5, 1))
        tail[: self.wait(0.002, 0.012)] = 0
        tail *= gain(-direct_db) / np.linalg.norm(tail)
        tail[0] = 1
        return tail / np.linalg.norm(tail)

    def equalised(self, samples):
        sections = []
        for _ in range(2):  # peaking filters
            angle, height = 2 * np.pi * self.between(120, 6000) / RATE, gain(self.uniform(-9, 9) / 2)
            width, middle = np.sin(angle) / self.uniform(1, 3), -2 * np.cos(angle)
            section = [1 + width * height, middle, 1 - width * height]
            section += [1 + width / height, middle, 1 - width / height]
            sections.append(np.array(section) / section[3])
        changed = filtered(samples, sections)
        return changed * (samples.std() / (changed.std() + 1e-9))

    def coloured(self, samples):
        pole = self.random.choice([0, 0.5, 0.8, 0.95, 0.99])
        return self.equalised(filtered(samples, [[1, 0, 0, 1, -pole, 0]]))

    def add_backgrounds(self, channel, other):
        is_agent, floor_db = channel.speaker == "agent", channel.quietest_db
        counts = (
            [0.85, 0.15, 0] if self.is_simulated else [0.5, 0.42, 0.08] if is_agent else [0.3, 0.55, 0.15]
        )
        for _ in range(self.random.choice(3, p=counts)):
            sound, label, top_db = self.background(channel)
            level_db = top_db - self.random.triangular(0, 6, 38)
            playing = np.ones(FRAMES, bool)
            if self.chance(0.2):
                playing = np.roll(np.arange(FRAMES) < self.uniform(0.1, 0.8) * FRAMES, self.wait(0, 20))
            elif is_agent and self.chance(0.3):  # hold music or typing, while the agent thinks
                near = np.convolve(channel.labels["speech"], np.ones(61), "same") > 0
                playing, level_db = ~near, level_db + 5 * (label != "voices")
            if label != "music" and self.chance(0.04):
                level_db = self.uniform(0, 8)
                channel.labels["masked"] |= playing
            channel.samples += sound * playing.repeat(HOP) * gain(floor_db + level_db)
            if label and level_db > -35:
                channel.labels[label] |= playing
        if not is_agent and not self.is_simulated and self.chance(0.27):
            voice = self.talker(self.random.choice([0.5, 1, 3]))
            voice = convolved(voice, self.room(self.uniform(-8, 8))) if self.chance(0.4) else voice
            level_db = self.uniform(-10.5, 0) if self.chance(0.2) else self.uniform(-32, -13)
            channel.samples += voice * gain(min(0, floor_db + 3) + level_db)
            channel.labels["voices"][:] = True
            channel.labels["masked"] |= level_db > -11
        if self.chance(0.33):
            echo = convolved(other, self.room(self.uniform(-5, 15))) if self.chance(0.5) else other
            echo = self.equalised(echo) if self.chance(0.5) else echo
            delay = self.wait(0, 0.02) if self.chance(0.35) else self.wait(0.02, 0.6)
            add(channel.samples, delay, echo * gain(self.uniform(-36, -6) + floor_db * self.uniform(0.4, 1)))

    def through_line(self, channel, level_db):
        samples = channel.samples
        if self.chance(0.25 if self.is_simulated else 0.6):
            samples = samples + self.white(LENGTH) * gain(channel.quietest_db + self.uniform(-65, -30))
        if is_telephone := self.chance(0.1 if self.is_simulated else 0.35):
            samples = filtered(samples, TELEPHONE[self.random.integers(len(TELEPHONE))])
        elif self.chance(0.15):  # a file at 8 kHz
            samples = soxr.resample(soxr.resample(samples, RATE, 8000, "MQ"), 8000, RATE, "MQ")
        if self.chance(0.08):  # a noise gate
            power = np.square(samples).reshape(-1, HOP).mean(axis=1)
            is_open = power > gain(channel.quietest_db + self.uniform(-35, -20)) ** 2
            is_open = np.convolve(is_open, np.ones(self.random.integers(5, 30)))[:FRAMES] > 0
            samples = samples * is_open.repeat(HOP)
        if self.chance(0.05):  # lost packets
            samples = samples * (self.random.random(LENGTH // 640) > self.uniform(0.02, 0.2)).repeat(640)
        level_db = max(level_db + self.uniform(-5, 5), -66 - channel.quietest_db)
        samples = (samples * gain(level_db)).clip(-1, 1)
        if is_telephone and level_db + channel.quietest_db > -45 and self.chance(0.5):
            return mu_law(samples)
        return np.round(samples * 32768) / np.float32(32768)

    def call(self):
        usual_speed = self.between(0.88, 1.14)
        user = Channel("user", usual_speed, 14 * self.chance(0.12), self.chance(0.15))
        speed = self.between(0.5, 2.1) if self.chance(0.2) else self.between(0.9, 1.1)
        agent = Channel("agent", speed, 40 * self.chance(0.3), self.chance(0.4))
        if self.is_simulated:
            agent.speed = self.random.choice([1, 1, 1, 1, 1, 0.5, 0.5, 2 / 3, 1.5, 2]) * self.between(
                0.96, 1.04
            )
            user.is_synthetic, agent.is_synthetic = self.chance(0.6), self.chance(0.65)
            user.has_pauses, agent.has_pauses = self.chance(0.85), self.chance(0.6)
        self.converse((user, agent))
        if self.chance(0.08):  # one of them never speaks
            silent = (user, agent)[self.random.integers(2)]
            silent.samples[:], silent.labels["speech"][:] = 0, False
        for channel, busy, in_room in ((user, 2, 0.38), (agent, 0.7, 0.08)):
            for _ in range(self.random.poisson(busy)):
                sound, at = self.interjection(), self.wait(0, 19)
                talk = runs(channel.labels["speech"], HOP, joining=40)
                if talk and self.chance(0.2):  # right before or after speech
                    start, end = talk[self.random.integers(len(talk))]
                    at = (
                        start - len(sound) - self.wait(0, 0.2)
                        if self.chance(0.6)
                        else end + self.wait(0, 0.2)
                    )
                if channel.is_free(at, at + len(sound)):
                    add(channel.samples, at, sound * gain(channel.quietest_db / 2))
            if self.chance(0.5):
                channel.samples = self.equalised(channel.samples)
            if self.chance(in_room) and not self.is_simulated:
                channel.samples = convolved(channel.samples, self.room(self.uniform(-17, 10)))
        voices, level_db = (agent.samples.copy(), user.samples.copy()), self.uniform(-32, -12)
        for channel, other in zip((user, agent), voices, strict=True):
            self.add_backgrounds(channel, other)
            own_level_db = level_db if self.chance(0.75) else self.uniform(-60, -8)
            channel.samples = np.float32(self.through_line(channel, own_level_db))
        return user, agent

    def examples(self):
        """For each channel of a new call, the network's inputs and the labels of the steps that it hears."""
        channels = self.call()
        spectra = [Spectrometer()(channel.samples.reshape(-1, VAD_STEP)) for channel in channels]
        for channel, own, other in zip(channels, spectra, spectra[::-1], strict=True):
            foresight_db = self.random.triangular(-4, 0, 7) if self.chance(0.6) else None
            if foresight_db is not None and channel.level_range_db > 20:
                foresight_db += self.uniform(0, 20)
            if self.chance(0.04):  # the other channel is not known
                other = Spectrometer()(np.zeros((LENGTH // VAD_STEP, VAD_STEP), np.float32))
            detector = "webrtc" if self.chance(0.04) else "silero"
            if not (inputs := InputMaker(channel.speaker, detector, foresight_db)(own, other)):
                continue
            labels = np.stack([channel.labels[name] for name in LABELS], axis=1)
            labels = labels.reshape(-1, FRAMES_PER_STEP, len(LABELS))[inputs.steps]
            yield np.concatenate([np.round(inputs.values * SCALE), labels], axis=2).astype(np.int8)


def mix(work, split, shards, calls=250):
    """Writes each of the numbered shards that is not there yet. A shard's number is its seed."""
    library = load(work, split)
    for shard in shards:
        if not (path := work / f"{split}-{shard:03}.npz").exists():
            mixer = Mixer(library, [shard, split == "train"], is_simulated=shard >= FIRST_SIMULATED)
            count = calls // 2 if mixer.is_simulated else calls
            examples = [example for _ in range(count) for example in mixer.examples()]
            starts = np.cumsum([0, *map(len, examples[:-1])])
            np.savez(partial := work / f"partial-{path.name}", steps=np.concatenate(examples), starts=starts)
            partial.rename(path)
