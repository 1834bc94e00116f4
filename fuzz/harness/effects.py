def effects_of(launch, arguments):
    return []
