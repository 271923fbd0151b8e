"""Short digests of data, by which a stopped job knows whether it is the same job."""

import hashlib
import json

import numpy as np
import pandas as pd

from jaxrec.data.interactions import Interactions


def checksum_of(data: Interactions) -> str:
    ids = json.dumps([data.user_ids.values.tolist(), data.item_ids.values.tolist()]).encode()
    texts = b"" if data.texts is None else pd.util.hash_array(data.texts, categorize=False)
    parts = [part for name, part in vars(data.events).items() if name != "texts"]
    parts += [table.to_bytes() for table in (data.user_table, data.item_table) if table]
    return digest_of(ids, data.liked, texts, *(part for part in parts if part is not None))


def digest_of(*parts: bytes | np.ndarray) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part if isinstance(part, bytes) else part.tobytes())
    return digest.hexdigest()[:12]
