"""Run the trial and print its account. The status is 1 if any message came to harm."""

import argparse
import os
import sys
from collections import Counter

from bench.chaos.ledger import FAILURES
from bench.chaos.site import MODES
from bench.chaos.trial import mode_of, run


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.chaos", description=__doc__)
    parser.add_argument("--messages", type=int, default=50_000)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    if os.geteuid() != 0:
        parser.error("a private Postfix and the small disks need root")
    result = run(args.messages, args.seed)

    print(f"| Messages | {' | '.join(MODES)} | all |\n|---|--:|--:|--:|--:|")
    for outcome, numbers in result.outcomes.items():
        by_mode = Counter(map(mode_of, numbers))
        counts = [*(by_mode[mode] for mode in MODES), len(numbers)]
        print(f"| {outcome} | {' | '.join(f'{count:,}' for count in counts)} |")
    print(f"\nSeed {args.seed}, {result.seconds:.0f} s.")
    print(f"Next hop: {result.sabotage.total()} failures of {len(result.sabotage)} kinds.")
    for title, counts in (
        ("Faults", result.faults),
        ("Replies that could not arrive", result.lost_replies),
        ("postsift's log", result.events),
    ):
        print(f"{title}: {', '.join(f'{count} {name}' for name, count in sorted(counts.items()))}.")
    failures = {name: result.outcomes[name][:20] for name in FAILURES if result.outcomes[name]}
    print(f"FAILED: {failures}" if failures else "No message came to harm.")
    return bool(failures)


sys.exit(main())
