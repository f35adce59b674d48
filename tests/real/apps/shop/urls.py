from django.contrib import admin
from django.urls import path

from .models import Product

admin.site.register(Product, search_fields=["=code"])
urlpatterns = [path("admin/", admin.site.urls)]
