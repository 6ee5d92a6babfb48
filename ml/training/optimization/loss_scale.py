"""Loss scaling, which keeps small gradients within the range of fp16 (Micikevicius et al., 2018).

`torch.amp.GradScaler` would make the host wait a second time in each update, to learn of an overflow.
"""

from dataclasses import dataclass

INITIAL = 2.0**7  # which is low, because the loss is a sum over thousands of tokens
SMALLEST, LARGEST = 2.0**-10, 2.0**24
GROWTH_UPDATES = 2000


@dataclass
class LossScale:
    """The factor on the loss. A dynamic one halves at each overflow, and doubles after `GROWTH_UPDATES` without any."""

    dynamic: bool
    value: float
    finite_updates: int = 0  # since the last overflow

    @classmethod
    def for_precision(cls, precision: str) -> "LossScale":
        """Return a dynamic scale for fp16, and a constant 1 for the precisions that need none."""
        return cls(dynamic=True, value=INITIAL) if precision == "fp16" else cls(dynamic=False, value=1.0)

    def record_finite_update(self) -> None:
        """Count an update whose gradient was finite, and grow if it is time."""
        self.finite_updates += 1
        if self.dynamic and self.finite_updates % GROWTH_UPDATES == 0:
            self.value = min(2 * self.value, LARGEST)

    def back_off(self) -> bool:
        """Halve the scale after a gradient that was not finite. Return False if the scale cannot be the cause."""
        if not self.dynamic or self.value <= SMALLEST:
            return False
        self.value /= 2
        self.finite_updates = 0
        return True
