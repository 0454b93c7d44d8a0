"""Run the trial and print its account. The status is 1 if any message came to harm."""

import argparse
import os
import sys
from collections import Counter

from bench.chaos import shared_trial, trial
from bench.chaos.site import MODES


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.chaos", description=__doc__)
    parser.add_argument("--messages", type=int, default=50_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--shared",
        action="store_true",
        help="run two daemons behind HAProxy, and break the PostgreSQL that they share",
    )
    args = parser.parse_args()
    if os.geteuid() != 0:
        parser.error("a private Postfix, a private network and the small disks need root")
    result = (shared_trial if args.shared else trial).run(args.messages, args.seed)

    modes = () if args.shared else MODES
    print(f"| {' | '.join(['Messages', *modes, 'all'])} |\n|---|{'--:|' * (len(modes) + 1)}")
    for outcome, numbers in result.outcomes.items():
        by_mode = Counter(map(trial.mode_of, numbers))
        counts = [*(by_mode[mode] for mode in modes), len(numbers)]
        print(f"| {outcome} | {' | '.join(f'{count:,}' for count in counts)} |")
    print(f"\nSeed {args.seed}, {result.seconds:.0f} s.")
    for title, counts in result.counts.items():
        print(f"{title}: {'; '.join(f'{count:,} {name}' for name, count in counts.items())}.")
    print(f"FAILED: {result.harm}" if result.harm else "No message came to harm.")
    return bool(result.harm)


sys.exit(main())
