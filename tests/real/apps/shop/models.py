from django.db import models


class Product(models.Model):
    """Its code is not unique, so that a row which is entered twice shows."""

    code = models.CharField(max_length=20)
    name = models.CharField(max_length=100)
    price = models.DecimalField(max_digits=8, decimal_places=2)
    size = models.CharField(max_length=1, choices={"s": "Small", "l": "Large"})
    in_stock = models.BooleanField(default=True)
    sheet = models.FileField()

    def __str__(self):
        return self.code
