"""Work out from an element's style whether a person sees its text."""

from filterlib.reading.html.properties import (
    BOX_SIZES,
    DOUBT,
    EMPTY_BOX_PX,
    OFFSET,
    SMALL_BOX_PX,
    Effects,
)
from filterlib.reading.html.values import BASE_FONT_PX, BLACK, WHITE, Colour

# How likely text is to be seen. UNSURE text is shown on some screens, or we cannot tell.
VISIBLE, UNSURE, HIDDEN = 0, 1, 2

HIDDEN_FONT_PX, UNSURE_FONT_PX = 3.0, 7.0
# Differences between text and its background, out of 255: in any channel, and in brightness.
HIDDEN_CONTRAST, UNSURE_CONTRAST = 24, 48


class Look:
    """What an element passes down to its children. A new one is the look of a blank page."""

    def __init__(self) -> None:
        self.sight = VISIBLE  # Of the element's own text.
        self.at_best = VISIBLE  # No style of a child can make its text more visible than this.
        self.invisible = False
        self.font_px = BASE_FONT_PX
        self.opacity = 1.0
        self.colour = BLACK
        self.fill: Colour | None = None  # Overrides `colour`.
        self.background = WHITE
        self.on_image = False
        self.may_be_reversed = False  # Its text may be drawn from right to left.
        self.inline = False  # Its style keeps it within the line. This alone is not inherited.

    def copy(self) -> "Look":
        look = Look()
        look.sight, look.at_best, look.invisible = self.sight, self.at_best, self.invisible
        look.font_px, look.opacity, look.on_image = self.font_px, self.opacity, self.on_image
        look.colour, look.fill, look.background = self.colour, self.fill, self.background
        look.may_be_reversed, look.inline = self.may_be_reversed, self.inline
        return look

    def key(self) -> tuple[object, ...]:
        """Equal for looks that are alike."""
        return (
            self.sight,
            self.at_best,
            self.invisible,
            self.font_px,
            self.opacity,
            self.colour,
            self.fill,
            self.background,
            self.on_image,
            self.may_be_reversed,
            self.inline,
        )

    def doubted(self) -> "Look":
        look = self.copy()
        look.sight, look.at_best = max(self.sight, UNSURE), max(self.at_best, UNSURE)
        return look


def restyle(parent: Look, effects: Effects) -> Look:
    """Apply an element's own style to what it inherits."""
    if not (effects or parent.inline) or parent.at_best == HIDDEN:
        return parent
    look, has_backdrop = parent.copy(), False
    look.inline = False
    for key, effect in effects.items():
        if key == "colour":
            look.colour = effect or look.colour
        elif key == "font":
            px, ems = effect
            look.font_px = px + ems * look.font_px
        elif key == "background":
            look.background = _over(effect, look.background, 1.0)
            look.on_image = look.on_image and effect[3] < 1
        elif key == "removed":
            look.at_best = HIDDEN if effect else look.at_best
        elif key == "inline":
            look.inline = effect
        elif key == "invisible":
            look.invisible = effect
        elif key == "opacity":
            look.opacity *= effect
        elif key == "fill":
            look.fill = effect or look.fill
        elif effect is True:
            has_backdrop |= key in ("image", "outlined")
            look.may_be_reversed |= key == "reversed"
            look.at_best = max(look.at_best, _obstruction(key, effects))
    look.on_image |= has_backdrop
    look.sight = _sight(look)
    return look


def _sight(look: Look) -> int:
    if look.at_best == HIDDEN or look.invisible or look.font_px < HIDDEN_FONT_PX:
        return HIDDEN
    drawn = _over(look.fill or look.colour, look.background, look.opacity)
    faint = _faintness(drawn, look.background)
    if look.on_image:  # An image or an outline may set the text off, but many clients draw neither.
        faint = min(faint, UNSURE)
    return max(look.at_best, faint, UNSURE if look.font_px < UNSURE_FONT_PX else VISIBLE)


def _over(top: Colour, beneath: Colour, opacity: float) -> Colour:
    """The colour that results from painting one over the other."""
    share = top[3] * opacity
    if share >= 1:
        return top
    return (
        beneath[0] + (top[0] - beneath[0]) * share,
        beneath[1] + (top[1] - beneath[1]) * share,
        beneath[2] + (top[2] - beneath[2]) * share,
        1.0,
    )


def _obstruction(key: str, effects: Effects) -> int:
    if key == "clips":
        smallest = min([effects.get(name, SMALL_BOX_PX) for name in BOX_SIZES])
        return HIDDEN if smallest <= EMPTY_BOX_PX else int(smallest < SMALL_BOX_PX)
    is_moved = key.startswith(OFFSET) and effects.get("positioned")
    return UNSURE if is_moved or key.startswith(DOUBT) else VISIBLE


def _faintness(text: Colour, background: Colour) -> int:
    red, green, blue = text[0] - background[0], text[1] - background[1], text[2] - background[2]
    if max(abs(red), abs(green), abs(blue)) <= HIDDEN_CONTRAST:
        return HIDDEN
    return UNSURE if abs(0.3 * red + 0.59 * green + 0.11 * blue) <= UNSURE_CONTRAST else VISIBLE
