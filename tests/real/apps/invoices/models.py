from django.core.exceptions import ValidationError
from django.db import models


class Vendor(models.Model):
    name = models.CharField(max_length=50)

    def __str__(self):
        return self.name


def at_most_the_limit(amount):
    if amount > 10_000:
        raise ValidationError("Needs a manager's approval.")


class Invoice(models.Model):
    """Its number is not unique, so that a row which is entered twice shows."""

    number = models.CharField(max_length=12)
    vendor = models.ForeignKey(Vendor, models.PROTECT)
    terms = models.CharField(max_length=2, choices={"30": "Net 30", "60": "Net 60"}, default="30")
    amount = models.DecimalField(max_digits=9, decimal_places=2, validators=[at_most_the_limit])
    due = models.DateField("due date")
    paid = models.BooleanField(default=False)
    note = models.TextField(blank=True)
    scan = models.FileField(blank=True)

    def __str__(self):
        return self.number
