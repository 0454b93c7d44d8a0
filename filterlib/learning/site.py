"""Hold the weights learned from a site's corrections, and compute how they change a score.

For learning, a message is three vectors of fixed length: its text, its frame (the terms of its
sender, Subject, links and attachments) and its From address. Rare terms dominate the first two, so
a correction affects mail with the same wording, and little else.

The weights are kept in layers, by whose mail they apply to. A layer's dot product with a message
is called its pull. Pulls and their limits are in learning units; see `Model.learning_unit`."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from filterlib.features import evidence
from filterlib.features.recipe import Floats, Keys, key_of
from filterlib.hashtable import hash_table
from filterlib.learning.rarity import normalise, rarities
from filterlib.reading.headers import Mailbox
from filterlib.vocabulary import distinct
from filterlib.weighing import Terms

# The squared lengths of the three vectors.
TEXT_SHARE, FRAME_SHARE, SENDER_SHARE = 3 / 7, 2 / 7, 2 / 7

# The first point of a pull is ignored, because unrelated messages share some terms.
NOISE_POINTS = 1.0
# Other users' spam reports count only if their pull reaches this, so that a shared signature or
# disclaimer is not enough. A full copy of the reported message has a pull of about 15.
MIN_REPORTED_PULL = 5.0
MAX_RISE, MAX_FALL = 20.0, 30.0
# The From address alone changes a score by at most this much, since it may be shared or forged.
MAX_SENDER_RISE, MAX_SENDER_FALL = 4.0, 10.0
# Learning never raises a score above this, since a mail server may refuse mail from 10.0.
CEILING_SCORE = 9.0


_NO_KEYS, _NO_WEIGHTS = np.empty(0, np.uint64), np.empty(0, np.float32)
_NO_DOMAIN = key_of("From: ")  # All mail without a sender's domain counts as one organisation's.


def capped_sender(weight: float) -> float:
    return float(min(max(weight, -MAX_SENDER_FALL), MAX_SENDER_RISE))


def user_key(user: str) -> int:
    """A model holds hashes of users' names, as it does of words."""
    return key_of(f"User: {user}")


class Vector(NamedTuple):
    """A message's features, in the form that the layers are applied to."""

    keys: Keys  # Its distinct terms.
    values: Floats
    sender: int | None  # The key of its From address.
    origin: int  # The key of that address's organisation.

    @classmethod
    def of(cls, terms: Terms, sender: Mailbox) -> "Vector":
        """Corrections are matched by the opening, whichever window gave the score."""
        frame_end, end = terms.frame_end, terms.opening_end
        weights = rarities(memoryview(terms.weights)[: 2 * end : 2])
        normalise(weights, 0, frame_end, FRAME_SHARE)
        normalise(weights, frame_end, end, TEXT_SHARE)
        keys, values = np.frombuffer(terms.keys, np.uint64, end), np.frombuffer(weights)
        if not sender.domain:
            return cls(keys, values, None, _NO_DOMAIN)
        address = key_of(f"From: {sender.address}")
        owner, suffix = evidence.site(sender.domain)
        # The users of a free mail service have nothing to do with each other.
        origin = address if owner in evidence.FREE_MAIL else key_of(f"From: {owner}.{suffix}")
        return cls(keys, values, address, origin)


class Layer:
    """A weight for each term that was learned, and one for each sender."""

    def __init__(
        self,
        keys: Keys = _NO_KEYS,
        weights: NDArray[np.float32] = _NO_WEIGHTS,
        senders: Mapping[int | None, float] | None = None,
    ) -> None:
        """The keys are in order."""
        self.keys, self.weights, self.senders = keys, weights, senders or {}
        self._table = hash_table(keys, weights, weights)

    def weights_of(self, keys: Keys) -> NDArray[np.float32]:
        """The weight of each of these terms, which is zero for one that was not learned."""
        return np.frombuffer(self._table.look_up(keys.data), np.float32)[::2]

    def term_pull(self, vector: Vector) -> float:
        return self._table.dot(vector.keys.data, vector.values.data) if len(self.keys) else 0.0

    def plus(self, other: "Layer") -> "Layer":
        if not (len(self.keys) or self.senders):
            return other
        keys, _ = distinct(np.concatenate([self.keys, other.keys]))
        senders = {
            key: capped_sender(self.senders.get(key, 0.0) + other.senders.get(key, 0.0))
            for key in {*self.senders, *other.senders}
        }
        return Layer(keys, self.weights_of(keys) + other.weights_of(keys), senders)


NO_LAYER = Layer()


def sender_pull(layers: Sequence[Layer], sender: int | None) -> float:
    return capped_sender(sum([layer.senders.get(sender, 0.0) for layer in layers]))


class Adjustment(NamedTuple):
    """The points that learning adds to a model's score, and the layers that gave them."""

    points: float = 0.0
    layers: Sequence[Layer] = ()


class Site(NamedTuple):
    """The layers learned from one site's corrections."""

    # The administrator's corrections, which count for all mail.
    shared: Layer = NO_LAYER
    # The wording of the spam that users reported. It counts for all mail, except mail from the
    # organisations that the reported messages came from, whose keys are in this layer's `senders`.
    # Those senders may have been forged, or may also send mail that other users want.
    reported: Layer = NO_LAYER
    # Each user's corrections, by `user_key`. They count only for mail to that user.
    personal: Mapping[int, Layer] = {}

    def has_user(self, user: str) -> bool:
        return user_key(user) in self.personal

    def adjust(self, vector: Vector, score: float, users: Sequence[str], unit: float) -> Adjustment:
        """Adjust the model's `score` of a message that goes to these users.

        `unit` is `Model.learning_unit`.

        The message gets one score for all users. So personal corrections count only as far as all
        of those users agree, and one user never decides for another."""
        shared, reported = self.shared.term_pull(vector), self.reported.term_pull(vector)
        if reported < MIN_REPORTED_PULL or vector.origin in self.reported.senders:
            reported = 0.0

        def with_layer(personal: Layer) -> Adjustment:
            layers: Sequence[Layer] = self.shared, personal
            pull = shared + personal.term_pull(vector) + sender_pull(layers, vector.sender)
            # Others' reports do not apply if this user's or the administrator's corrections lower
            # the score.
            if -NOISE_POINTS < pull < reported:
                layers, pull = [self.reported], reported
            return Adjustment(_points(pull, score, unit), layers)

        common = with_layer(NO_LAYER)
        if not users:
            return common
        own = [self.personal.get(user_key(user)) for user in set(users)]
        each = [with_layer(layer) for layer in own if layer]
        if not each or len(each) < len(own):
            return common
        each.sort(key=lambda adjustment: adjustment.points)
        if each[0].points > common.points:
            return each[0]
        return each[-1] if each[-1].points < common.points else common


def _points(pull: float, score: float, unit: float) -> float:
    """The points that a pull adds to the model's own score."""
    if pull < 0:
        return unit * max(min(pull + NOISE_POINTS, 0.0), -MAX_FALL)
    return max(min(unit * min(pull - NOISE_POINTS, MAX_RISE), CEILING_SCORE - score), 0.0)
