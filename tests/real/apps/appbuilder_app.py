"""Invoices in Flask-AppBuilder's own views. Its data lives in the current folder."""

import sys
from pathlib import Path

import sqlalchemy as sql
from flask import Flask
from flask_appbuilder import AppBuilder, Model, ModelView
from flask_appbuilder.models.mixins import FileColumn
from flask_appbuilder.models.sqla.base import SQLA
from flask_appbuilder.models.sqla.interface import SQLAInterface
from sqlalchemy.orm import relationship
from wtforms.validators import NumberRange


class Vendor(Model):
    __tablename__ = "invoices_vendor"
    id = sql.Column(sql.Integer, primary_key=True)
    name = sql.Column(sql.String(50))

    def __repr__(self):
        return self.name


class Invoice(Model):
    """Its number is not unique, so that a row which is entered twice shows."""

    __tablename__ = "invoices_invoice"
    id = sql.Column(sql.Integer, primary_key=True)
    number = sql.Column(sql.String(12), nullable=False)
    vendor_id = sql.Column(sql.ForeignKey(Vendor.id), nullable=False)
    vendor = relationship(Vendor)
    terms = sql.Column(sql.Enum("Net 30", "Net 60"), nullable=False, default="Net 30")
    amount = sql.Column(sql.Numeric(9, 2), nullable=False)
    due = sql.Column(sql.Date, nullable=False)
    paid = sql.Column(sql.Boolean, default=False)
    note = sql.Column(sql.Text)
    scan = sql.Column(FileColumn)


class InvoiceView(ModelView):
    datamodel = SQLAInterface(Invoice)
    add_columns = ["number", "vendor", "terms", "amount", "due", "paid", "note", "scan"]  # noqa: RUF012
    list_columns = ["number"]  # noqa: RUF012
    label_columns = {"due": "Due date"}  # noqa: RUF012
    validators_columns = {"amount": [NumberRange(max=10_000, message="Needs a manager's approval.")]}  # noqa: RUF012


app = Flask(__name__)
app.config.update(
    SECRET_KEY="for tests only",
    SQLALCHEMY_DATABASE_URI=f"sqlite:///{Path('shop.sqlite3').absolute()}",
    UPLOAD_FOLDER=f"{Path('media').absolute()}/",
    RATELIMIT_ENABLED=False,
)


@app.get("/sign-everyone-out")
def sign_everyone_out():
    app.secret_key += "!"
    return ""


with app.app_context():
    db = SQLA(app)
    builder = AppBuilder(app, db.session)
    Model.metadata.create_all(db.engine)
    builder.add_view(InvoiceView, "Invoices")
    builder.sm.add_user("clerk", "A", "Clerk", "a@b.test", builder.sm.find_role("Admin"), "correct horse")
app.run("127.0.0.1", int(sys.argv[1]))
