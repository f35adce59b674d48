import pytest

from guida_cli.errors import UsageError
from guida_cli.formats.records import RecordSource


class Files:
    """Saves content under a name and reads it back as records."""

    def __init__(self, folder):
        self.folder = folder

    def save(self, name, content):
        path = self.folder / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def records(self, name, content, **options):
        with RecordSource(self.save(name, content), **options) as source:
            return list(source)

    def values(self, name, content, **options):
        return [record.value for record in self.records(name, content, **options)]

    def texts(self, name, content, **options):
        return [record.text for record in self.records(name, content, **options)]

    def guesses(self, name, content, **options):
        with RecordSource(self.save(name, content), name=name, **options) as source:
            list(source)
        return source.guesses()

    def refusal(self, name, content, **options):
        with pytest.raises(UsageError) as caught:
            self.records(name, content, **options)
        return str(caught.value).removeprefix(f"{self.folder}/")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return Files(tmp_path_factory.mktemp("files"))
