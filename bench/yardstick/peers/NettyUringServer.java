import io.netty.bootstrap.ServerBootstrap;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.netty.channel.uring.IoUringBufferRingConfig;
import io.netty.channel.uring.IoUringChannelOption;
import io.netty.channel.uring.IoUringFixedBufferRingAllocator;
import io.netty.channel.uring.IoUringIoHandler;
import io.netty.channel.uring.IoUringIoHandlerConfig;
import io.netty.channel.uring.IoUringServerSocketChannel;
import java.util.List;

/**
 * The handlers of {@link NettyServer} on the io_uring transport of Netty 4.2.
 *
 * <pre>
 * NettyUringServer PROTOCOL PORT [FLAG...]
 *   --no-buffer-ring  a buffer for each read instead of a ring of provided ones
 *   --coalesce        as for NettyServer
 * </pre>
 */
public final class NettyUringServer {
    private static final short BUFFER_GROUP = 1;

    public static void main(String[] args) throws InterruptedException {
        ServerBootstrap bootstrap = new ServerBootstrap().channel(IoUringServerSocketChannel.class);
        IoUringIoHandlerConfig config = new IoUringIoHandlerConfig().setRingSize(1024);
        if (!List.of(args).contains("--no-buffer-ring")) {
            config.setBufferRingConfig(IoUringBufferRingConfig.builder()
                    .bufferGroupId(BUFFER_GROUP)
                    .bufferRingSize((short) 256)
                    .batchSize(128)
                    .allocator(new IoUringFixedBufferRingAllocator(16 << 10))
                    .build());
            bootstrap.childOption(IoUringChannelOption.IO_URING_BUFFER_GROUP_ID, BUFFER_GROUP);
        }
        bootstrap.group(new MultiThreadIoEventLoopGroup(1, IoUringIoHandler.newFactory(config)));
        NettyServer.serve(bootstrap, args, "--no-buffer-ring");
    }
}
