"""What one would write without puad. Each is run as a process of its own, and imports only what it needs."""

import sys


def pandas_windows(source):
    import pandas as pd

    return pd.read_csv(source, index_col=0, parse_dates=True).resample("10min").agg(["mean", "std", "min", "max"])


def pandas_bag(source, target):
    windows = pandas_windows(source)
    windows.set_axis(["_".join(name) for name in windows], axis=1).to_parquet(target)


def duckdb_bag(source, target):
    import duckdb

    sensors = "columns(* exclude timestamp)"
    figures = ", ".join(f"{name}({sensors})" for name in ("avg", "stddev_pop", "min", "max"))
    query = (
        "select time_bucket(interval 10 minute, timestamp) as start, "
        f"{figures} from read_csv('{source}') group by 1 order by 1"
    )
    duckdb.sql(query).write_parquet(target)


def pyod_fit(source, target):
    import joblib
    from pyod.models.iforest import IForest

    joblib.dump(IForest(random_state=0).fit(pandas_windows(source).dropna().to_numpy()), target)


def pyod_score(model, source, target):
    import joblib
    import pandas as pd

    windows = pandas_windows(source).dropna()
    pd.Series(joblib.load(model).decision_function(windows.to_numpy()), windows.index, name="score").to_csv(target)


def pyod_autoencoder(source):
    import pandas as pd
    from pyod.models.auto_encoder import AutoEncoder

    AutoEncoder().fit(pd.read_parquet(source).drop(columns=["bag", "label"]).to_numpy())


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
