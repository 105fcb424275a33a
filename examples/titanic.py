"""Kaggle's Titanic task: python examples/titanic.py FOLDER [SUBMISSION.csv]

FOLDER holds the competition's train.csv and test.csv.
"""

import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

import entropyjit as ej

if len(sys.argv) not in (2, 3):
    sys.exit(__doc__)
folder = Path(sys.argv[1])
submission = sys.argv[2] if len(sys.argv) == 3 else "submission.csv"
train = ej.source(folder / "train.csv", ignore=["PassengerId", "Name", "Ticket", "Cabin"])

print("What each column tells about survival, in bits:")
for column in ej.rank_features(train, "Survived").to_pylist():
    print(f"  {column['feature']:10}{column['gain']:.3f}")

id3 = ej.ID3Classifier().fit(train, "Survived")
c45 = ej.C45Classifier().fit(train, "Survived")
for name, model in (("ID3", id3), ("C4.5", c45)):
    accuracy = model.score(train, "Survived")
    print(f"{name}: {model.get_n_leaves()} leaves, {accuracy:.1%} right on the training rows")
print(f"\n{ej.export_text(c45)}")

passengers = pyarrow.csv.read_csv(folder / "test.csv")["PassengerId"]
answers = pa.table({"PassengerId": passengers, "Survived": c45.predict(folder / "test.csv")})
pyarrow.csv.write_csv(answers, submission)
print(f"Wrote {submission}")
