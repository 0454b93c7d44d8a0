"""Model-written mail for the tests of learning, and a way to make more of it."""

import random
import string

from compose import plain


def campaign(seed, variant=0, sender=None):
    """Mail in words that no model has seen. Variants of one seed share most of them."""
    chance = random.Random(seed)
    words = ["".join(chance.choices(string.ascii_lowercase, k=9)) for _ in range(40)]
    random.Random(variant).shuffle(tail := words[30:])
    body = " ".join(words[:30] + tail[:6])
    sender = sender or f"s{variant}@campaign{seed}.example"
    return plain(f"Your parcel: {body}", f"From: {sender}", f"Subject: {words[0]} {words[1]}")


def newsletter(product, percent):
    return plain(
        f"Dear customer,\r\n\r\nCongratulations! You have been selected for {percent}% off every "
        f"{product} at Larkmoor Outfitters. Claim your exclusive discount now, this limited offer "
        "expires tonight!!!\r\n\r\nClick here: http://larkmoor-deals.top/claim\r\n\r\n"
        "Best prices guaranteed, 100% risk free. To unsubscribe reply REMOVE.",
        'From: "Larkmoor Deals" <deals@larkmoor.example>',
        f"Subject: {percent}% OFF every {product}, claim yours now!!!",
    )


WORK = plain(
    "Thanks for the review. I rebased the patch and fixed the failing test; could you look again?",
    "From: Alice <alice@example.com>",
    "Subject: Re: the patch",
)
