"""python -m training CORPORA WORK [STAGE...]

Runs each stage in turn: prepare, mix, train, export and evaluate. README.md says what CORPORA holds.
WORK is a folder for about 6 GB of intermediate files.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from threadpoolctl import threadpool_limits

from duplex_sim.speech.network import MODEL_PATH
from training import corpora, evaluation, mixing, network

STAGES = ("prepare", "mix", "train", "export", "evaluate")


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("stages", nargs="*", default=STAGES)
    parser.add_argument("--shards", type=int, default=60, help="of 250 calls each")
    parser.add_argument("--steps", type=int, default=14000)
    parser.add_argument("--split", choices=("tuning", "test"), default="test", help="to evaluate on")
    parser.add_argument("--calls", type=int, default=32, help="to evaluate in each condition")
    parser.add_argument("--more", type=Path, help="a folder of further noises and labelled sentences")
    parser.add_argument("--beside", type=Path, help="a checkout of another release, to evaluate as well")
    args = parser.parse_args()
    if unknown := set(args.stages) - set(STAGES):
        parser.error(f"There is no stage called {unknown.pop()}.")
    args.work.mkdir(parents=True, exist_ok=True)
    threadpool_limits(1)
    if "prepare" in args.stages:
        corpora.prepare(args.corpora, args.work)
    if "mix" in args.stages:
        mixing.mix(args.work, "tuning", [0], calls=100)
        with ProcessPoolExecutor(2) as pool:
            simulated = range(mixing.FIRST_SIMULATED, mixing.FIRST_SIMULATED + args.shards // 3)
            shards = [*range(args.shards), *simulated]
            halves = [shards[::2], shards[1::2]]
            list(pool.map(mixing.mix, [args.work] * 2, ["train"] * 2, halves))
    if "train" in args.stages:
        network.train(args.work, args.steps)
    if "export" in args.stages:
        network.export(args.work / "network.pt", MODEL_PATH)
    if "evaluate" in args.stages:
        evaluation.evaluate(args.work, args.split, args.calls, args.more, args.beside)


if __name__ == "__main__":
    main()
