package io.varve.client.diff;

import io.varve.client.diff.TreeDifference.Changed;
import io.varve.protocol.wire.Binding;
import java.util.List;
import java.util.NavigableMap;
import java.util.Objects;
import java.util.TreeMap;
import java.util.function.BiConsumer;

/** The inodes that are in both trees and differ, in order of their numbers. */
final class ChangeSet {
    /** For each, a name that it has kept if there is one, and otherwise its first. */
    private final NavigableMap<Long, Changed> byInode = new TreeMap<>();

    private final List<Changed> all;

    ChangeSet(List<Changed> all) {
        this.all = all;
        all.forEach(change -> byInode.merge(
                change.after().id(), change, (first, next) -> !first.keptName() && next.keptName() ? next : first));
    }

    boolean contains(long id) {
        return byInode.containsKey(id);
    }

    /** Whether it has kept none of its names, and so must be renamed. */
    boolean isMoved(long id) {
        Changed change = byInode.get(id);
        return change != null && !change.keptName();
    }

    /** Whether this name, in a directory of the first tree, is the one by which its inode is renamed. */
    boolean isStagedFrom(Node directory, Binding name) {
        Changed change = byInode.get(name.getInode());
        return change != null
                && !change.keptName()
                && change.before().directory().id() == directory.id()
                && change.before().name().equals(name.getName());
    }

    List<Changed> moved() {
        return byInode.values().stream().filter(change -> !change.keptName()).toList();
    }

    List<Changed> directories() {
        return byInode.values().stream()
                .filter(change -> change.after().stat().isDirectory())
                .toList();
    }

    /** All that are not directories. */
    List<Changed> files() {
        return byInode.values().stream()
                .filter(change -> !change.after().stat().isDirectory())
                .toList();
    }

    /** Gives each new name that no rename makes, and the name to link it to. */
    void forEachNewLink(BiConsumer<Node, Node> action) {
        for (Changed change : all) {
            Changed main = Objects.requireNonNull(byInode.get(change.after().id()));
            if (!change.keptName() && !change.equals(main)) {
                action.accept(change.after(), main.after());
            }
        }
    }
}
