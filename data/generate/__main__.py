import gzip
from pathlib import Path

from toolkit.data.generate.files import texts
from toolkit.files import write_atomically

if __name__ == "__main__":
    for name, text in texts().items():
        content = gzip.compress(text.encode(), mtime=0) if name.endswith(".gz") else text
        path = Path(__file__).parents[1] / name
        path.parent.mkdir(exist_ok=True)
        print(write_atomically(path, content))
