"""What the budget's term reads and changes, as plain tensors, and the constants of its rule."""

from typing import NamedTuple

from torch import Tensor

#: The soft decisions' temperature, as a fraction of the logits' spread. It is low, so that only
#: scores near the threshold are moved, and the others keep their order.
SMOOTHING = 0.06
#: Training keeps this many standard errors inside the budget, for chance to use on new people.
STANDARD_ERRORS = 2.5
BASE_GAIN = 0.05  # small, so that one batch's noise hardly moves the integral
GAIN_GROWTH = 1.5  # where the group is hard to read, a fixed gain would take too long
MOST_GAIN = 3.0  # more makes the gap swing
#: Pressure makes a network learn its nodes' groups by heart, and the fewer they are the more so.
#: Each unit of it therefore widens the margin by about this many nodes' worth.
SLACK = 20.0
MEMORY = 0.8  # the recent deviation is a mean over about five batches


class Seeds(NamedTuple):
    """A batch's nodes."""

    labels: Tensor  #: `(seeds,)` int64, -1 where unknown
    groups: Tensor  #: `(seeds,)` int64, -1 where unknown
    judging: Tensor  #: `(seeds, members)`: the weights of the mean logits that decide for a seed
    belonging: Tensor  #: `(seeds, members, groups)`: each seed's weight in each group's soft rate


class Steering(NamedTuple):
    """The constraints, and their multipliers. A condition is a class and who counts for it."""

    offset: Tensor  #: `(classes,)`: the operating point, which is added to the logits
    classes: Tensor  #: `(conditions,)` int64
    counted: Tensor  #: `(classes + 1, conditions)` bool: whether each label counts; unknown is last
    #: `(conditions, sets, groups)`: from the groups' rates to each set's distance from `reference`.
    deviation: Tensor
    reference: Tensor  #: likewise, to the rate that each set is compared with
    #: `(sets, conditions)`: each deviation's standard error, if one decision had variance 1.
    unit_errors: Tensor
    integral: Tensor  #: `(members, sets, conditions)`, advanced in place like `recent`
    recent: Tensor
    reach: float  #: the largest deviation that the budget allows
    relative_reach: float  #: the same as a fraction of the reference rate, or -1 for no such limit
